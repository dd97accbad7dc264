//go:build !amd64

package wide

// No C type has the extended format here, so nothing depends on these, which round twice.

func addExtended(x, y Extended) Extended { return x.Quad().Add(y.Quad()).Extended() }

func mulExtended(x, y Extended) Extended { return x.Quad().Mul(y.Quad()).Extended() }
