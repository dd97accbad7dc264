package circuit

// An Angle is a number together with its derivatives by the circuit's parameters.
type Angle struct {
	Value float64

	// Slopes is in ascending order of Param, and nil for a constant. Angles share
	// these lists, so they are never changed.
	Slopes []Slope
}

// A Slope is the derivative of an angle by one of Circuit.Params.
type Slope struct {
	Param int
	Rate  float64
}

// Times returns the angle multiplied by a constant.
func (a Angle) Times(factor float64) Angle {
	return Angle{a.Value * factor, CombineSlopes(factor, a.Slopes, 0, nil)}
}

// CombineSlopes returns x·a + y·b, which is one step of the chain rule.
func CombineSlopes(x float64, a []Slope, y float64, b []Slope) (sum []Slope) {
	for len(a)+len(b) > 0 {
		switch {
		case len(b) == 0 || len(a) > 0 && a[0].Param < b[0].Param:
			sum, a = append(sum, Slope{a[0].Param, x * a[0].Rate}), a[1:]
		case len(a) == 0 || b[0].Param < a[0].Param:
			sum, b = append(sum, Slope{b[0].Param, y * b[0].Rate}), b[1:]
		default:
			sum, a, b = append(sum, Slope{a[0].Param, x*a[0].Rate + y*b[0].Rate}), a[1:], b[1:]
		}
	}
	return sum
}
