// Command openapi writes the API's OpenAPI document to a file. The console's types are generated from it.
package main

import (
	"log"
	"os"

	"tandem/internal/server"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: openapi FILE")
	}
	document, err := server.Describe()
	if err == nil {
		err = os.WriteFile(os.Args[1], document, 0o644)
	}
	if err != nil {
		log.Fatal(err)
	}
}
