// C++ functions whose names are hard to get right. Each takes the same time.
#include <utility>

#include "busy_for.h"

#define OWN __attribute__((noinline))
#define INLINED inline __attribute__((always_inline))

namespace shapes
{
struct Circle {
    INLINED void grow(int)
    {
        BUSY_FOR(40);
    }
    OWN void draw(int)
    {
        BUSY_FOR(40);
    }
    OWN void draw(double)
    {
        BUSY_FOR(40);
    }
    OWN void operator,(const Circle &)
    {
        BUSY_FOR(40);
    }
};

namespace
{
struct Hidden {
    INLINED void work()
    {
        BUSY_FOR(40);
    }
};
} // namespace
} // namespace shapes

template <int... Numbers> OWN void long_name(std::integer_sequence<int, Numbers...>)
{
    BUSY_FOR(40);
}

OWN int operator""_quoted(unsigned long long)
{
    BUSY_FOR(40);
    return 0;
}

int main(int argc, char **)
{
    shapes::Circle circle;
    circle.grow(argc);
    circle.draw(argc);
    circle.draw(argc * 1.5);
    circle, circle;
    shapes::Hidden().work();
    []() __attribute__((always_inline))
    {
        BUSY_FOR(40);
    }
    ();
    long_name(std::make_integer_sequence<int, 700>());
    return 1_quoted;
}
