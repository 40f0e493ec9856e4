package avro

import (
	"fmt"
	"math/big"
	"time"

	"github.com/google/uuid"
	"github.com/twmb/avro"

	"example.com/weir/internal/record"
)

// Decimal is an exact number, written out.
type Decimal string

const (
	clockLayout = "15:04:05.999999999"
	localLayout = "2006-01-02T" + clockLayout // with no offset, so that the field's zone applies
	daySeconds  = 24 * 60 * 60
	mostPlaces  = 100 // beyond any writer's
	shortPlaces = 18  // that 64 bits can have
)

// parseOptions have each logical type decoded as text. The library's own values would not tell a local time
// from one in UTC, or how many places a decimal has.
var parseOptions = []avro.SchemaOpt{
	avro.WithLaxNames(nil), // some writers allow any
	timeType("timestamp-millis", "long", 1e3, time.RFC3339Nano),
	timeType("timestamp-micros", "long", 1e6, time.RFC3339Nano),
	timeType("timestamp-nanos", "long", 1e9, time.RFC3339Nano),
	timeType("local-timestamp-millis", "long", 1e3, localLayout),
	timeType("local-timestamp-micros", "long", 1e6, localLayout),
	timeType("local-timestamp-nanos", "long", 1e9, localLayout),
	timeType("time-millis", "int", 1e3, clockLayout),
	timeType("time-micros", "long", 1e6, clockLayout),
	avro.CustomType{LogicalType: "date", AvroType: "int", Decode: decodeDate},
	avro.CustomType{LogicalType: "decimal", AvroType: "bytes", Decode: decodeDecimal},
	avro.CustomType{LogicalType: "decimal", AvroType: "fixed", Decode: decodeDecimal},
	avro.CustomType{LogicalType: "big-decimal", AvroType: "bytes", Decode: decodeBigDecimal},
	avro.CustomType{LogicalType: "uuid", AvroType: "fixed", Decode: decodeUUID},
	avro.CustomType{LogicalType: "duration", AvroType: "fixed", Decode: decodeDuration},
}

func integer(v any) int64 {
	if n, ok := v.(int32); ok {
		return int64(n)
	}
	n, _ := v.(int64)
	return n
}

func timeType(name, storedAs string, perSecond int64, layout string) avro.CustomType {
	return avro.CustomType{LogicalType: name, AvroType: storedAs, Decode: func(v any, _ *avro.SchemaNode) (any, error) {
		n := integer(v)
		if layout == clockLayout && (n < 0 || n/perSecond >= daySeconds) {
			return nil, fmt.Errorf("%d is no time of day", n)
		}
		return time.Unix(n/perSecond, n%perSecond*(1e9/perSecond)).UTC().Format(layout), nil
	}}
}

func decodeDate(v any, _ *avro.SchemaNode) (any, error) {
	return time.Unix(integer(v)*daySeconds, 0).UTC().Format(time.DateOnly), nil
}

func decodeDecimal(v any, schema *avro.SchemaNode) (any, error) {
	unscaled, _ := v.([]byte)
	return decimalOf(unscaled, schema.Scale)
}

// bigDecimal is how a decimal that has its own scale is laid out within its bytes.
var bigDecimal = avro.MustParse(`{"type": "record", "name": "d",
	"fields": [{"name": "Unscaled", "type": "bytes"}, {"name": "Scale", "type": "int"}]}`)

func decodeBigDecimal(v any, _ *avro.SchemaNode) (any, error) {
	var d struct {
		Unscaled []byte
		Scale    int
	}
	packed, _ := v.([]byte)
	if _, err := bigDecimal.Decode(packed, &d); err != nil {
		return nil, err
	}
	return decimalOf(d.Unscaled, d.Scale)
}

func decimalOf(unscaled []byte, places int) (Decimal, error) {
	if len(unscaled) == 0 || len(unscaled) > mostPlaces || max(places, -places) > mostPlaces {
		return "", fmt.Errorf("a decimal has %d bytes and %d places", len(unscaled), places)
	}
	n := new(big.Int).SetBytes(unscaled)
	if unscaled[0] >= 0x80 {
		n.Sub(n, new(big.Int).Lsh(big.NewInt(1), uint(8*len(unscaled))))
	}
	if n.IsInt64() && places >= 0 && places <= shortPlaces {
		return Decimal(record.AppendDecimal(nil, n.Int64(), places)), nil
	}
	return Decimal(avro.RatFromBytes(unscaled, places).FloatString(max(places, 0))), nil
}

func decodeUUID(v any, _ *avro.SchemaNode) (any, error) {
	packed, _ := v.([]byte)
	id, err := uuid.FromBytes(packed)
	return id.String(), err
}

func decodeDuration(v any, _ *avro.SchemaNode) (any, error) {
	const size = 12
	if packed, _ := v.([]byte); len(packed) == size {
		return avro.DurationFromBytes(packed).String(), nil
	}
	return v, nil
}
