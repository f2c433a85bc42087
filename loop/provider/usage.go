package provider

import (
	"tau/internal/text/rawjson"
	"tau/loop"
)

// price totals the reply's counts and works out their cost. usage is the server's report of them.
func (r *reply) price(usage []byte) {
	u := r.message.Usage
	input := u.Input + u.CacheRead + u.CacheWrite
	u.TotalTokens = input + u.Output

	rates := r.Model.Cost
	threshold := -1
	for _, tier := range r.Model.Cost.Tiers {
		if input > tier.InputTokensAbove && tier.InputTokensAbove > threshold {
			rates = tier
			threshold = tier.InputTokensAbove
		}
	}
	factor := r.tierFactor()
	cost := func(tokens int, perMillion float64) float64 { return float64(tokens) * perMillion * factor / 1e6 }
	longWrite := 2 * rates.Input // Anthropic's price for an hour
	if r.Model.API == APIResponses {
		longWrite = 2.5 * rates.Input // OpenAI's for 12 hours
	}
	u.Cost = loop.Cost{
		Input:      cost(u.Input, rates.Input),
		Output:     cost(u.Output, rates.Output),
		CacheRead:  cost(u.CacheRead, rates.CacheRead),
		CacheWrite: cost(u.CacheWrite-u.CacheWrite1h, rates.CacheWrite) + cost(u.CacheWrite1h, longWrite),
		Free:       r.Model.Cost.Free,
	}
	u.Cost.Total = u.Cost.Input + u.Cost.Output + u.Cost.CacheRead + u.Cost.CacheWrite
	if r.vendor == "openrouter" {
		r.useReportedCost(usage)
	}
}

// tierFactor returns the factor that OpenAI's service tier applies to the base price. A project
// can have a tier by default, so the reply may name one that nobody asked for.
func (r *reply) tierFactor() float64 {
	switch {
	case r.vendor == "groq": // its tiers have these names, and one price
		return 1
	case r.serviceTier == "flex":
		return 0.5
	case r.serviceTier != "priority" && r.serviceTier != "fast":
		return 1
	case r.Model.ID == "gpt-5.5":
		return 2.5
	}
	return 2
}

// useReportedCost prefers OpenRouter's bill to the catalog's prices. With the user's own
// upstream key, that bill is only the fee, and the upstream cost comes on top.
func (r *reply) useReportedCost(usage []byte) {
	bill := rawjson.Get(usage, "cost")
	total := rawjson.Float(bill)
	if rawjson.Bool(rawjson.Get(usage, "is_byok")) {
		bill = valueAt(usage, "cost_details", "upstream_inference_cost")
		total += rawjson.Float(bill)
	}
	if !rawjson.IsNull(bill) && !rawjson.IsString(bill) && total >= 0 {
		r.message.Usage.Cost.Total = total
		r.message.Usage.Cost.TotalFromProvider = true
	}
}

// tokens reads the count at a path in value. It is never negative.
func tokens(value []byte, path ...string) int { return max(0, rawjson.Int(valueAt(value, path...))) }
