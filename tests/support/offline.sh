#!/bin/sh
# offline.sh COMMAND...: run it with no variable but PATH, a fresh HOME, and a network that holds only loopback.
# Third-party clients run only in here, so they can reach no service and no login. Needs root, Linux and iproute2.
home=$(mktemp -d) || exit 1
trap 'rm -rf "$home"' EXIT
unshare --net env -i HOME="$home" LANG=C.UTF-8 PATH="$PATH:/usr/sbin" \
  DO_NOT_TRACK=1 DISABLE_TELEMETRY=1 DISABLE_AUTOUPDATER=1 CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1 \
  OPENCODE_DISABLE_AUTOUPDATE=1 OPENCODE_DISABLE_MODELS_FETCH=1 GEMINI_TELEMETRY_ENABLED=false \
  OPENAI_AGENTS_DISABLE_TRACING=1 \
  sh -c 'ip link set lo up && exec "$@"' offline "$@"
