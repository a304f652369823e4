package main

import (
	"context"
	"log/slog"
	"math"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/larder/larder"
)

// shop is one worker's handlers.
type shop struct {
	cache  *larder.Cache
	worker string
	limit  int // requests in each limitWindow, for each tenant
}

// mount adds the handlers, and middleware that also covers those added later.
func (s *shop) mount(api huma.API) error {
	api.UseMiddleware(s.limitTenants(api), reportCache)
	huma.Get(api, "/convert", s.convert)
	huma.Get(api, "/tenants/{id}/plan", s.plan)
	_, err := larder.Interval(s.cache, "rates", 30*time.Second, func(ctx context.Context) (map[string]float64, error) {
		s.countOriginCall(ctx)
		return fetchRates(ctx)
	})
	return err
}

// Served shows in each reply that the workers share one cache.
type Served struct {
	Worker      string `json:"worker"`
	PID         int    `json:"pid"`
	OriginCalls *int64 `json:"originCalls" doc:"Calls that all workers have made to the simulated origins; null if the cache is down"`
}

func (s *shop) countOriginCall(ctx context.Context) {
	_, _ = s.cache.Increment(ctx, "origin-calls", 1, larder.Forever) // a tally is no reason to fail a request
}

func (s *shop) served(ctx context.Context) Served {
	served := Served{Worker: s.worker, PID: os.Getpid()}
	if calls, _, err := larder.Get[int64](ctx, s.cache, "origin-calls"); err == nil {
		served.OriginCalls = &calls
	}
	return served
}

type reply[T any] struct{ Body T }

type convertInput struct {
	From   string  `query:"from" required:"true" example:"USD"`
	To     string  `query:"to" required:"true" example:"EUR"`
	Amount float64 `query:"amount" required:"true" example:"10"`
}

// Conversion is an amount in another currency.
type Conversion struct {
	Result float64 `json:"result"`
	Rate   float64 `json:"rate"`
	Source string  `json:"source"`
	Served
}

func (s *shop) convert(ctx context.Context, in *convertInput) (*reply[Conversion], error) {
	rates, _, err := larder.Get[map[string]float64](ctx, s.cache.Named("rates"), "rates", larder.ReadOnly())
	if err != nil {
		return nil, huma.Error503ServiceUnavailable("there are no rates yet")
	}
	for _, code := range []string{in.From, in.To} {
		if rates[strings.ToUpper(code)] == 0 {
			return nil, huma.Error422UnprocessableEntity("unknown currency " + strconv.Quote(code))
		}
	}
	rate := rates[strings.ToUpper(in.To)] / rates[strings.ToUpper(in.From)]
	result := math.Round(in.Amount*rate*100) / 100
	if math.IsNaN(result) || math.IsInf(result, 0) {
		return nil, huma.Error422UnprocessableEntity("the amount is out of range")
	}
	return &reply[Conversion]{Conversion{Result: result, Rate: rate, Source: "simulated", Served: s.served(ctx)}}, nil
}

type planInput struct {
	TenantID int64 `path:"id" minimum:"1"`
}

// TenantPlan is what a tenant has subscribed to.
type TenantPlan struct {
	Plan Plan `json:"plan"`
	Served
}

func (s *shop) plan(ctx context.Context, in *planInput) (*reply[TenantPlan], error) {
	tenant := s.cache.Scope("tenant", strconv.FormatInt(in.TenantID, 10)).Named("plans")
	plan, err := larder.Remember(ctx, tenant, "plan", 5*time.Minute, func(ctx context.Context) (Plan, error) {
		s.countOriginCall(ctx)
		return fetchPlan(ctx, in.TenantID)
	})
	if err != nil {
		slog.Error("load a plan", "tenant", in.TenantID, "error", err) // huma would show the client its text
		return nil, huma.Error503ServiceUnavailable("the plan is not available")
	}
	return &reply[TenantPlan]{TenantPlan{Plan: plan, Served: s.served(ctx)}}, nil
}
