package model_test

import (
	"testing"

	"rollrank/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }
