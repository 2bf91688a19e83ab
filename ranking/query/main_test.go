package query

import (
	"testing"

	"rollrank/internal/test/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }
