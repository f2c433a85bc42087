#!/bin/sh
# Sends one prompt to tau and streams the answer. Needs jq.
# Usage: client.sh [PROMPT [TAU_FLAG...]]
message=${1:-Hello}
[ $# -eq 0 ] || shift

# When its input ends, tau finishes the work that it has accepted and exits.
jq -cn --arg message "$message" '{type: "prompt", $message}' |
	tau --mode rpc "$@" |
	jq -jn --unbuffered '
		# The state is the last error, which a retry may yet clear.
		foreach (inputs, null) as $record ("tau ended without an answer";
			if $record.success == false then $record.error
			elif $record.type == "turn_end" then $record.message.errorMessage
			else . end;
			if $record == null then values | . + "\n" | halt_error(1)
			else $record.assistantMessageEvent
				| if .type == "text_delta" then .delta elif .type == "text_end" then "\n" else empty end
			end)'
