#!/bin/sh
# Asks the user before the model runs a dangerous shell command. Needs jq.
#
# The pattern catches slips, not a model that hides its intent. With nobody to
# ask, as under -p, the dialog is cancelled and the command is refused.

dangerous='\b(sudo|mkfs|shred)\b|\bdd\s.*of=|\brm\s(.*\s)?(-[a-zA-Z]*[rRf]|--recursive|--force)'
dangerous="$dangerous"'|\bgit\s(.*\s)?(reset\s.*--hard|clean\s|push\s(.*\s)?(-f|--force))|\b(curl|wget)\s.*\|\s*(ba|z)?sh\b'

# First, so that a missing jq blocks every call and does not leave them unguarded.
echo '{"type":"register","hooks":["tool_call"]}'

# The dialog takes the id of the request, so its answer says what to reply to.
exec jq --compact-output --unbuffered --arg dangerous "$dangerous" '
  if .type == "request" then
    if .params.toolName == "bash" and (.params.args.command | tostring | test($dangerous)) then
      {type: "extension_ui_request", id, method: "confirm", title: "Run this command?", message: (.params.args.command | tostring)}
    else
      {type: "reply", id, result: {}}
    end
  elif .type == "extension_ui_response" then
    {type: "reply", id, result: {block: (.confirmed != true), reason: "The user did not allow this command."}}
  else
    empty
  end'
