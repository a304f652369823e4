package recipes_test

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	"github.com/larder/larder"
)

func traceCalls(tracer trace.Tracer) func(context.Context, larder.Event) {
	return func(ctx context.Context, e larder.Event) {
		_, span := tracer.Start(ctx, "cache "+e.Op, trace.WithTimestamp(e.Start), trace.WithAttributes(
			attribute.String("cache.name", e.Name), attribute.Stringer("cache.outcome", e.Outcome)))
		if e.Err != nil && !errors.Is(e.Err, larder.ErrNotFound) {
			span.SetStatus(codes.Error, "the call failed")
		}
		span.End(trace.WithTimestamp(e.Start.Add(e.Duration)))
	}
}

func Example_tracing() {
	spans := tracetest.NewSpanRecorder()
	tracer := sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans)).Tracer("shop")

	cache, err := larder.New(nil, larder.Options{Observe: traceCalls(tracer)})
	check(err)
	defer cache.Close()

	ctx, request := tracer.Start(ctx, "GET /plan")
	defer request.End()
	for range 2 {
		_, err := larder.Remember(ctx, cache.Named("plans"), "42", time.Hour, func(context.Context) (string, error) { return "team", nil })
		check(err)
	}
	for _, span := range spans.Ended() {
		inRequest := span.Parent().Equal(request.SpanContext())
		fmt.Println(span.Name(), span.Attributes()[0].Value.AsString(), span.Attributes()[1].Value.AsString(), inRequest)
	}
	// Output:
	// cache remember plans loaded true
	// cache remember plans hit true
}
