//go:build external

// Package clouds compares what tau sends to Azure, Vertex and Bedrock with what
// their official SDKs send, on loopback and with made-up credentials.
package clouds
