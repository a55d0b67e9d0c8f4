"""A Cepheid's distance from arrays. These are simulated; put your own in their place."""

from nestcep import cepheid

simulation = cepheid.simulate(distance=1200, orders=(3, 2), seed=1)
velocities, v, k = (simulation.star.velocities, simulation.star.photometry["V"], simulation.star.photometry["K"])

star = cepheid.Star(
    name="My star",
    period=10.0,
    ebv=0.3,
    latitude=1.5,
    velocities=cepheid.Series(velocities.time, velocities.value, velocities.error),
    photometry={"V": cepheid.Series(v.time, v.value, v.error), "K": cepheid.Series(k.time, k.value, k.error)},
)
result = cepheid.analyse(star, seed=1)
print(f"distance: {result.average('distance')} ({result.verdict}); the truth is {simulation.truth['distance']:.0f}")
