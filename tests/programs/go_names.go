// Spends its time in one method.
package main

type wheel struct{ turns int }

//go:noinline
func (w *wheel) turn() {
	for i := 0; i < 100000000; i++ {
		w.turns = w.turns*3 + i
	}
}

func main() {
	new(wheel).turn()
}
