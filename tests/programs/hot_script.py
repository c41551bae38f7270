"""Spends its time in one Python function, which a native one calls back."""


def hot_function(seed):
    for step in range(20000):
        seed = (seed * 31 + step) % 1000003
    return seed


def outer_function():
    return sorted(range(200), key=hot_function)


outer_function()
