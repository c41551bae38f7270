// Two instances of a generic function, and a trait's method with an inlined helper. Each takes about the same time.
use std::hint::black_box;

#[inline(always)]
fn spin() {
    let mut step = 0u64;
    while step < 40_000_000 {
        step = black_box(step) + 1;
    }
}

#[inline(never)]
fn generic<T: Default>() -> T {
    spin();
    black_box(T::default())
}

struct Wheel;

trait Turn {
    fn turn(&self);
}

impl Turn for Wheel {
    #[inline(never)]
    fn turn(&self) {
        spin();
    }
}

fn main() {
    generic::<u8>();
    generic::<u64>();
    Wheel.turn();
}
