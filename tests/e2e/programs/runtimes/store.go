// An HTTP server that calls itself, and fills a map that no package-level variable leads to.
package main

import (
	"fmt"
	"net"
	"net/http"
	"time"
)

type Store struct {
	visits map[int][]byte
}

func (store *Store) ServeHTTP(http.ResponseWriter, *http.Request) {
	store.visits[len(store.visits)] = make([]byte, 32<<10)
}

func call(address net.Addr) {
	for range time.Tick(20 * time.Millisecond) {
		response, err := http.Get("http://" + address.String())
		if err != nil {
			panic(err)
		}
		response.Body.Close()
	}
}

func main() {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		panic(err)
	}
	go call(listener.Addr())
	fmt.Println("{}")
	panic(http.Serve(listener, &Store{map[int][]byte{}}))
}
