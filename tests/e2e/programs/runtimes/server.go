// An HTTP server that calls itself. Its argument says what it leaks: sessions, orders,
// goroutines, uploads or nothing. For each line of input it collects, and prints the runtime's own
// figures.
package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"runtime"
	"strconv"
	"sync"
	"time"
)

type Session struct {
	user    string
	history [1000]byte
}

var (
	lock     sync.Mutex
	sessions = map[string]*Session{}
	orders   [][3][]byte
	page     []byte
)

func remember(user string) {
	sessions[user] = &Session{user: user} // keeps a session
}

//go:noinline
func fetch() int {
	replies := make(chan int)
	go func() { replies <- 1; replies <- 0 }() // never ends
	return <-replies
}

func newAddress() []byte { return make([]byte, 512) }
func newInvoice() []byte { return make([]byte, 512) }
func newReceipt() []byte { return make([]byte, 512) }

func placeOrder() {
	orders = append(orders, [3][]byte{newAddress(), newInvoice(), newReceipt()})
}

//go:noinline
func upload() {
	body, done := make([]byte, 16<<10), make(chan []byte)
	go func() { done <- body }()
}

//go:noinline
func render() {
	page = make([]byte, 512<<10)
}

func handle(response http.ResponseWriter, request *http.Request) {
	lock.Lock()
	defer lock.Unlock()
	first, _ := strconv.Atoi(request.URL.RawQuery)
	for user := first; user < first+40; user++ {
		switch os.Args[1] {
		case "sessions":
			remember(strconv.Itoa(user))
		case "orders":
			placeOrder()
		case "uploads":
			if user%10 == 0 {
				upload()
			}
		case "goroutines":
			fetch()
		default:
			remember(strconv.Itoa(user % 2000))
		}
	}
	render()
	io.WriteString(response, "ok")
}

func call(address net.Addr) {
	for user := 0; ; user += 40 {
		response, err := http.Get(fmt.Sprintf("http://%s/?%d", address, user))
		if err != nil {
			panic(err)
		}
		io.Copy(io.Discard, response.Body)
		response.Body.Close()
		time.Sleep(20 * time.Millisecond)
	}
}

func main() {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		panic(err)
	}
	go http.Serve(listener, http.HandlerFunc(handle))
	go call(listener.Addr())
	output := json.NewEncoder(os.Stdout)
	output.Encode(map[string]string{"version": runtime.Version()[len("go"):]})
	// The first line also stops the traffic, so that the figures stay true.
	var stop sync.Once
	for input := bufio.NewScanner(os.Stdin); input.Scan(); {
		stop.Do(lock.Lock)
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		output.Encode(map[string]any{"in_use_bytes": stats.HeapAlloc, "sessions": len(sessions),
			"goroutines": runtime.NumGoroutine()})
	}
}
