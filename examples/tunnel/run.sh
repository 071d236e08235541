#!/bin/sh
# Take the tunnel through all five checkers. Each step finds a fault, mends it, and checks again.
# It works on a copy: in the folder that is given, or else in a temporary one.
set -eu
work=${1:-$(mktemp -d)}
[ $# -gt 0 ] || trap 'rm -rf "$work"' EXIT
mkdir -p "$work"
if [ -n "$(ls -A "$work")" ] && [ ! -e "$work/.copy" ]; then
    echo "$work has other files, which the copy could replace: name a new folder" >&2 && exit 2
fi
touch "$work/.copy"
cp -R "$(dirname "$0")/." "$work"
cd "$work"
# A file that is mended within a second of its import must not be taken from Python's cache.
export PYTHONDONTWRITEBYTECODE=1

step() { printf '\n== %s\n' "$1"; }

expect() { # the exit status, and the command
    expected=$1 status=0
    shift
    printf '\n$'
    for word; do
        case $word in *" "*) printf ' "%s"' "$word" ;; *) printf ' %s' "$word" ;; esac
    done
    echo
    "$@" || status=$?
    [ "$status" = "$expected" ] || { echo "expected status $expected, and got $status" >&2 && exit 1; }
}

mend() { # the file, and a script for sed
    printf '\nThe fix, in %s:\n' "$1"
    sed "$2" "$1" >mended
    diff "$1" mended | grep '^[<>]' || { echo "the fix changed nothing" >&2 && exit 1; }
    mv mended "$1"
}

infer() {
    expect 0 holdtrue contracts infer --module controller --save controller.contracts -o inferred.txt -- python soak.py
}

export_machine() {
    expect 0 holdtrue contracts export controller.contracts --to dot --bad-test "self.fire and not self.fans" -o controller.dot
}

step "1. Can the requirements all hold?"
expect 1 holdtrue requirements check requirements.csv --cycle 1s
mend requirements.csv "/^extract/s/15/40/g"
expect 0 holdtrue requirements check requirements.csv --cycle 1s

step "2. Is every design deployed with all its wires?"
set -- --source Design.ecore --target Deployment.ecore --contracts wiring.ocl
expect 1 holdtrue transform verify Deploy.atl "$@"
mend Deploy.atl "s/s.fans->notEmpty()/& or s.sensors->notEmpty()/"
expect 0 holdtrue transform verify Deploy.atl "$@"
expect 0 holdtrue transform run Deploy.atl design.xmi "$@" -o deployment.xmi

step "3. Does the controller do what we claim?"
infer
expect 1 holdtrue contracts score controller.contracts claims.contracts
mend controller.py "/the CO is low again/s/False/self.fans and self.fire/"
infer
expect 0 holdtrue contracts score controller.contracts claims.contracts

step "4. Can the fans stop in a fire, with the signals that the tunnel gives?"
expect 0 python simulate.py
export_machine
expect 1 holdtrue reach check controller.dot signals.csv
mend controller.py "/spare the motors/s/False/self.fans and self.fire/"
infer
export_machine
expect 0 python simulate.py
expect 0 holdtrue reach check controller.dot signals.csv

step "5. Can the sensors be believed?"
expect 1 holdtrue check rules.py sensors.csv
mend simulate.py '/^GAINS/s/1.5/1.0/'
expect 0 python simulate.py
expect 0 holdtrue check rules.py sensors.csv

step "6. Does the running tunnel keep the mended requirements?"
expect 1 holdtrue requirements monitor requirements.csv signals.csv --cycle 1s
mend simulate.py "/^SECONDS_PER_DRIVE/s/10/5/"
expect 0 python simulate.py
expect 0 holdtrue requirements monitor requirements.csv signals.csv --cycle 1s

printf '\nSix faults were found and mended.\n'
