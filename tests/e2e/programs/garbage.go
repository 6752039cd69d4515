// A Go program, whose heap no malloc serves. It speaks as program.h does.
package main

import (
	"bufio"
	"fmt"
	"os"
)

var kept [][]byte

func main() {
	fmt.Println("{}")
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); fmt.Println("{}") {
		block := make([]byte, 100<<20)
		for i := 0; i < len(block); i += 4096 {
			block[i] = 1
		}
		kept = append(kept, block)
	}
}
