// Built beside server.go, this keeps the linker from switching the heap profile off.
package main

import _ "net/http/pprof"
