package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/redis/go-redis/v9"

	"github.com/larder/larder"
	"github.com/larder/larder/examples/shop/orders"
	"github.com/larder/larder/metrics"
	"github.com/larder/larder/store"
	"github.com/larder/larder/store/redisstore"
	"github.com/larder/larder/store/shm"
	"github.com/larder/larder/store/tiered"
)

// work serves requests on the socket that the supervisor passed down.
func work(ctx context.Context, limit int) error {
	listener, err := net.FileListener(os.NewFile(3, "socket"))
	if err != nil {
		return err
	}
	s, err := openStore(os.Getenv(envTable), os.Getenv(envRedis))
	if err != nil {
		return err
	}
	calls := metrics.NewCalls()
	cache, err := larder.New(s, larder.Options{Observe: func(ctx context.Context, e larder.Event) {
		calls.Observe(ctx, e)
		setCacheHeader(ctx, e)
	}})
	if err != nil {
		return err
	}
	defer cache.Close()

	mux := http.NewServeMux()
	api := humago.New(mux, huma.DefaultConfig("Shop", "1.0.0"))
	if err := (&shop{cache: cache, worker: os.Getenv(envWorker), limit: limit}).mount(api); err != nil {
		return err
	}
	database, err := orders.Mount(api, os.Getenv(envOrders), []byte(os.Getenv(envAppKey)))
	if err != nil {
		return err
	}
	defer database.Close()
	registry := prometheus.NewRegistry()
	registry.MustRegister(calls, metrics.NewCollector(cache))
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))

	return serve(ctx, &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second}, listener)
}

// openStore is all that changes between one host and a fleet.
func openStore(table, redisURL string) (store.Store, error) {
	if redisURL == "" {
		return shm.Open(table, shm.Options{})
	}
	options, err := redis.ParseURL(redisURL)
	if err != nil {
		// The error would repeat the URL, and any password in it.
		return nil, errors.New("--redis is not a URL like redis://localhost:6379")
	}
	far, err := redisstore.New(redis.NewClient(options), "shop", redisstore.Options{})
	if err != nil {
		return nil, err
	}
	near, err := shm.Open(table, shm.Options{})
	if err != nil {
		return nil, err
	}
	return tiered.New(near, far, tiered.Options{})
}

func serve(ctx context.Context, server *http.Server, listener net.Listener) error {
	ctx, cancel := context.WithCancel(ctx)
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		cancel()
	}()
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	fmt.Println("ready")
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
		grace, cancel := context.WithTimeout(context.Background(), 2*time.Second)
		defer cancel()
		return server.Shutdown(grace)
	}
}
