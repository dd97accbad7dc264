package values

import (
	"fmt"
	"math"
	"math/big"
	"reflect"
)

func isNumberKind(k reflect.Kind) bool { return k >= reflect.Int && k <= reflect.Float64 }

func isNumber(t reflect.Type) bool { return isNumberKind(t.Kind()) }

// convertNumber decodes a number of one type into another, if that loses nothing.
func (d *decoder) convertNumber(dst reflect.Value, sent reflect.Type) error {
	pointer, err := d.new(coderFor(sent))
	if err != nil {
		return err
	}
	v := pointer.Elem()
	dst.Set(v.Convert(dst.Type()))
	before, after := exact(v), exact(dst)
	if before == nil && after == nil || before != nil && after != nil && before.Cmp(after) == 0 {
		return nil
	}
	return fmt.Errorf("the %v %v does not fit", sent, v)
}

// exact returns a number without rounding, and nil for NaN.
func exact(v reflect.Value) *big.Float {
	switch {
	case v.CanInt():
		return new(big.Float).SetInt64(v.Int())
	case v.CanUint():
		return new(big.Float).SetUint64(v.Uint())
	case math.IsNaN(v.Float()):
		return nil
	}
	return big.NewFloat(v.Float())
}
