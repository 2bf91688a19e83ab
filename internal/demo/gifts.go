package demo

import (
	cryptorand "crypto/rand"
	"math"
	"math/rand/v2"
	"strconv"
	"time"
)

// gift is one event. It fits the example configuration.
type gift struct {
	EventID   string `json:"event_id"`
	Timestamp int64  `json:"timestamp"`
	AnchorID  string `json:"anchor_id"`
	GifterID  string `json:"gifter_id"`
	RoomID    int    `json:"room_id"`
	Gift      string `json:"gift"`
	Value     int    `json:"value"`
}

var (
	streamers = []string{
		"NeonOtter", "小熊软糖", "PixelPanda", "velvet_thunder", "DJ Marmalade", "星空电台", "MidnightRamen", "CaptainKiwi",
		"ねこぱんち", "LoFiLlama", "glitter_goblin", "TurboTortoise", "달빛라디오", "SaltyPretzel", "OrbitOwl", "mango_tango",
		"HushedComet", "BassBadger", "云朵面包", "CozyCactus", "ArcadeAxolotl", "paper_crane", "WasabiWizard", "SundaySloth",
	}
	gifterMoods   = []string{"lucky", "sleepy", "brave", "cosmic", "fuzzy", "golden", "mellow", "swift", "tiny", "jolly"}
	gifterAnimals = []string{"fox", "whale", "koala", "heron", "lynx", "moth", "yak", "gecko", "puffin", "hare", "seal", "wren"}

	// The percentages add up to 100.
	catalogue = []struct {
		name           string
		price, percent int
	}{{"rose", 1, 34}, {"heart", 5, 26}, {"cake", 30, 20}, {"crown", 99, 13}, {"fireworks", 299, 6}, {"rocket", 1000, 1}}
)

const (
	firstRoom = 1001
	// One streamer at a time is in the spotlight, so that the ranks keep changing.
	spotlightSeconds = 12
	spotlightShare   = 0.35
)

func newGift(at time.Time) gift {
	streamer := favourite(len(streamers))
	if rand.Float64() < spotlightShare {
		const contenders, stride = 14, 5
		streamer = int(at.Unix() / spotlightSeconds * stride % contenders)
	}
	gifter := favourite(len(gifterMoods) * len(gifterAnimals))
	item := 0
	for roll := rand.IntN(100); roll >= catalogue[item].percent; item++ {
		roll -= catalogue[item].percent
	}
	return gift{
		EventID:   cryptorand.Text(),
		Timestamp: at.UnixMilli(),
		AnchorID:  streamers[streamer],
		GifterID:  gifterMoods[gifter%len(gifterMoods)] + "_" + gifterAnimals[(gifter/len(gifterMoods)+gifter%len(gifterMoods))%len(gifterAnimals)],
		RoomID:    firstRoom + streamer,
		Gift:      catalogue[item].name,
		Value:     catalogue[item].price * (1 + favourite(3)),
	}
}

func (g gift) key() []byte { return strconv.AppendInt(nil, int64(g.RoomID), 10) }

// favourite picks one of count, and the first ones more often.
func favourite(count int) int { return int(float64(count) * math.Pow(rand.Float64(), 1.7)) }
