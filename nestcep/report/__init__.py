"""Tables, figures and the HTML page."""

from nestcep.report.listings import sensitivity_listing
