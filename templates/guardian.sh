#!/bin/sh
# Cleans up after a run that was killed. Each line of input lists all that the run has open, and the input
# ends when the run does, however it ends.
trap '' HUP INT TERM
PATH="/usr/bin:/bin:$PATH"

open=
while IFS= read -r line; do
  open=$line
done
eval "set -- $open"

for item; do
  value=${item#*:}
  case $item in
    child:*)
      kill -9 "-$value"
      kill -9 "$value"
      ;;
    family:*)
      # A member may start another just before it is killed.
      for _ in 1 2 3 4 5 6 7 8; do
        members=$(grep -lzxF -e "$value" /proc/[0-9]*/environ | cut -d/ -f3)
        [ -n "$members" ] || break
        echo "$members" | while read -r member; do kill -9 "$member"; done
      done
      ;;
    folder:*)
      rm -rf -- "$value"
      ;;
  esac
done
