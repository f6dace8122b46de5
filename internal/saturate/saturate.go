// Package saturate is integer arithmetic that stops at the limits of int64 where Go's would wrap around. It is pure,
// and gives the same results on every architecture.
package saturate

import (
	"math"
	"math/bits"
)

// Add returns a + b.
func Add[T ~int64](a, b T) T {
	sum := a + b
	if (a^sum)&(b^sum) < 0 {
		return a>>63 ^ math.MaxInt64
	}
	return sum
}

// Sub returns a - b.
func Sub[T ~int64](a, b T) T {
	difference := a - b
	if (a^b)&(a^difference) < 0 {
		return a>>63 ^ math.MaxInt64
	}
	return difference
}

// Mul returns value * by.
func Mul[T ~int64](value T, by int64) T { return MulDiv(value, by, 1) }

// MulDiv returns value * by / over, rounded towards zero. The product is exact. over must be positive.
func MulDiv[T ~int64](value T, by, over int64) T {
	size, low := bits.Mul64(magnitude(int64(value)), magnitude(by))
	switch {
	case size >= uint64(over):
		size = math.MaxUint64
	case over == 1:
		size = low
	default:
		size, _ = bits.Div64(size, low, uint64(over))
	}
	if (value < 0) != (by < 0) {
		return T(-min(size, 1<<63))
	}
	return T(min(size, math.MaxInt64))
}

func magnitude(n int64) uint64 {
	if n < 0 {
		return -uint64(n)
	}
	return uint64(n)
}

// FromFloat converts a number, rounding towards zero. NaN gives 0. Go leaves the plain conversion of a number that is
// out of range to the processor.
func FromFloat[T ~int64](number float64) T {
	switch {
	case number >= 1<<63:
		return math.MaxInt64
	case number <= -(1 << 63):
		return math.MinInt64
	case math.IsNaN(number):
		return 0
	}
	return T(number)
}
