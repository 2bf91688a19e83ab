package lua

import _ "embed"

var (
	//go:embed read_shared.lua
	reading string
	//go:embed read_range.lua
	readRange string
	//go:embed read_samples.lua
	readSamples string
	//go:embed read_places.lua
	readPlaces string
)

// The scripts that read. They write nothing, so they also run while Redis is out of memory.
var (
	ReadRange   = reading + readRange
	ReadSamples = reading + readSamples
	ReadPlaces  = reading + readPlaces
	//go:embed read_census.lua
	ReadCensus string
)
