#!/bin/sh
# tidy.sh BUILD FILE: clang-tidy on one file of a build folder, without its count of the warnings that
# it hid. A file that has passed is not checked again until something that it includes changes.
build=$1
file=$2

# The compiler has listed what the file includes, if the file has been built.
lists=$(find "$build" -name "$(basename "$file").o.d" -exec grep -lF "$PWD/$file" {} +)
stamp=
if [ -n "$lists" ]; then
    # shellcheck disable=SC2086 # one word a list
    digest=$({ clang-tidy --version && cat .clang-tidy &&
        grep -oh "$PWD/[^ ]*" $lists | xargs cat; } 2>&1 | sha256sum)
    stamp=$build/tidied/${digest%% *}
    [ ! -e "$stamp" ] || exit 0
fi

output=$(clang-tidy --quiet -p "$build" --extra-arg=-Wno-unknown-warning-option "$file" 2>&1)
status=$?
printf '%s' "$output" | grep -v 'warnings\? generated\.$'
if [ $status = 0 ] && [ -n "$stamp" ]; then
    mkdir -p "$build/tidied" && touch "$stamp"
fi
exit $status
