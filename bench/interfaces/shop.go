package interfaces

import (
	"bufio"
	"io"
	"net/http"
	"os"
	"os/exec"
	"strings"

	"github.com/larder/larder/bench/internal/measure"
)

// Shop times the example's endpoints over one kept-alive loopback connection.
func Shop() {
	program, remove := build("./examples/shop")
	defer remove()
	shop := exec.Command(program, "--addr", "127.0.0.1:0", "--limit", "1000000000")
	out := bufio.NewReader(measure.Must(shop.StdoutPipe()))
	measure.Check(shop.Start())
	defer func() {
		measure.Check(shop.Process.Signal(os.Interrupt))
		measure.Check(shop.Wait())
	}()
	url := strings.TrimSpace(strings.TrimPrefix(measure.Must(out.ReadString('\n')), "listening on "))
	get := func(path string, status int) measure.Loop {
		loop := measure.Each(func(int) {
			response, err := http.Get(url + path)
			measure.Check(err)
			defer response.Body.Close()
			measure.Must(io.Copy(io.Discard, response.Body))
			measure.Expect(response.StatusCode == status)
		})
		loop(0, 1)
		return loop
	}
	measure.CostTable("The shop's endpoints")
	for _, path := range []string{"/convert?from=USD&to=EUR&amount=10", "/tenants/1/plan", "/tenants/1/orders", "/metrics"} {
		t := measure.Compare(1, get(path, http.StatusOK), get("/absent", http.StatusNotFound))
		measure.CostRow("`"+path+"`", t[0], "a 404", t[1], 0)
	}
}
