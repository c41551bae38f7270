// Spends its time in a goroutine, whose stack is not its thread's.
package main

//go:noinline
func fibonacci(n int) int {
	if n < 2 {
		return n
	}
	return fibonacci(n-1) + fibonacci(n-2)
}

//go:noinline
func worker(result chan int) {
	result <- fibonacci(39)
}

func main() {
	result := make(chan int)
	go worker(result)
	<-result
}
