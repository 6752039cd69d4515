// Leaks 2,000 C strings of 120 bytes each second.
package main

// #include <stdlib.h>
import "C"

import (
	"fmt"
	"strings"
	"time"
)

func main() {
	text := strings.Repeat("x", 119)
	fmt.Println("{}")
	start := time.Now()
	for count := 0.0; ; time.Sleep(5 * time.Millisecond) {
		for ; count < time.Since(start).Seconds()*2000; count++ {
			C.CString(text)
		}
	}
}
