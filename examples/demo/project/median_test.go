package median

import "testing"

func TestOddCount(t *testing.T) {
	if got := Of([]float64{9, 1, 5}); got != 5 {
		t.Errorf("got %v, want 5", got)
	}
}

func TestEvenCount(t *testing.T) {
	if got := Of([]float64{4, 1, 3, 2}); got != 2.5 {
		t.Errorf("got %v, want 2.5", got)
	}
}
