package orders_test

import (
	"cmp"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/larder/larder/examples/shop/orders"
	"github.com/larder/larder/keyset"
)

// perTenant is enough for several pages, and for ties in each order.
const perTenant = 450

func startWorker(t *testing.T, dbPath string) (http.Handler, error) {
	mux := http.NewServeMux()
	closer, err := orders.Mount(humago.New(mux, huma.DefaultConfig("shop", "1")), dbPath, make([]byte, 32))
	if err == nil {
		t.Cleanup(func() { closer.Close() })
	}
	return mux, err
}

func get(t *testing.T, worker http.Handler, target string, wantStatus int) (page keyset.Page[orders.Order]) {
	t.Helper()
	w := httptest.NewRecorder()
	worker.ServeHTTP(w, httptest.NewRequest(http.MethodGet, target, nil))
	if err := json.Unmarshal(w.Body.Bytes(), &page); err != nil || w.Code != wantStatus {
		t.Fatalf("%.80s: got %d %.200s, want %d", target, w.Code, w.Body, wantStatus)
	}
	return page
}

func TestOrdersPageAcrossWorkers(t *testing.T) {
	dbPath := filepath.Join(t.TempDir(), "shop #1?.db")
	if err := orders.Seed(dbPath, perTenant); err != nil {
		t.Fatal(err)
	}
	var workers [2]http.Handler
	for i := range workers {
		var err error
		if workers[i], err = startWorker(t, dbPath); err != nil {
			t.Fatal(err)
		}
	}

	var seen []orders.Order
	token := new("")
	for i := 0; token != nil; i++ {
		page := get(t, workers[i%2], "/tenants/3/orders?limit=100&cursor="+*token, http.StatusOK)
		seen, token = append(seen, page.Items...), page.PageInfo.NextCursor
	}
	if len(seen) != perTenant {
		t.Fatalf("saw %d orders", len(seen))
	}
	for i, o := range seen[1:] {
		if before := seen[i]; o.TenantID != 3 || o.ID >= before.ID || o.CreatedAt.After(before.CreatedAt) {
			t.Fatalf("%+v follows %+v", o, before)
		}
	}

	token = get(t, workers[0], "/tenants/3/orders", http.StatusOK).PageInfo.NextCursor
	for _, target := range []string{
		"/tenants/4/orders?cursor=" + *token, "/tenants/3/orders?cursor=" + strings.Repeat("A", 1<<20), "/tenants/3/orders?limit=-1",
		"/tenants/3/orders?sort=tenant_id", "/tenants/3/orders?sort=total_cents&cursor=" + *token,
	} {
		get(t, workers[0], target, http.StatusBadRequest)
	}
	t.Run("in the client's order", func(t *testing.T) { walkByTotal(t, workers[0]) })
}

func walkByTotal(t *testing.T, worker http.Handler) {
	var seen []orders.Order
	for token := new(""); token != nil; {
		page := get(t, worker, "/tenants/3/orders?sort=-total_cents&limit=100&cursor="+*token, http.StatusOK)
		seen, token = append(seen, page.Items...), page.PageInfo.NextCursor
	}
	dearestFirst := func(a, b orders.Order) int {
		return cmp.Or(cmp.Compare(b.TotalCents, a.TotalCents), cmp.Compare(b.ID, a.ID))
	}
	if !slices.IsSortedFunc(seen, dearestFirst) || len(slices.Compact(seen)) != perTenant {
		t.Errorf("saw %d orders, starting with %+v", len(seen), seen[:3])
	}
}

func TestMountNamesAMissingDatabase(t *testing.T) {
	if _, err := startWorker(t, filepath.Join(t.TempDir(), "absent.db")); err == nil || !strings.Contains(err.Error(), "absent.db") {
		t.Errorf("got %v", err)
	}
}
