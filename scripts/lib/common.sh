# shellcheck shell=bash
# What every script here starts with.
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)

say() {
    printf '\n==> %s\n' "$*" >&2
}

fail() {
    printf '%s: %s\n' "${0##*/}" "$*" >&2
    exit 1
}

as_root() {
    if ((EUID == 0)); then
        "$@"
    else
        command -v sudo >/dev/null || fail "this step needs root, and there is no sudo: $*"
        sudo "$@"
    fi
}

is_installed() {
    # Node.js often comes from elsewhere, with an npm that Debian's package conflicts with.
    case $1 in
    nodejs) command -v node >/dev/null ;;
    npm) command -v npm >/dev/null ;;
    *) dpkg-query --show --showformat '${db:Status-Status}\n' "$1" 2>/dev/null | grep -qx installed ;;
    esac
}

# install_packages GROUP... installs what is missing of those groups in scripts/packages.
install_packages() {
    local group package missing=()
    if ! command -v apt-get >/dev/null; then
        say "No apt-get here, so going on with what is installed; scripts/packages lists what is needed"
        return
    fi
    for group; do
        while read -r package; do
            is_installed "$package" || missing+=("$package")
        done < <(sed -n "s/^$group: //p" "$root/scripts/packages" | tr ' ' '\n')
    done
    ((${#missing[@]})) || return 0
    say "Installing ${missing[*]}; this may take a few minutes"
    as_root apt-get update -qq || say "Some package lists could not be updated"
    as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends \
        -o DPkg::Lock::Timeout=300 -o Dpkg::Use-Pty=0 "${missing[@]}" </dev/null >/dev/null
}

# configure FOLDER [CMAKE OPTION...]
configure() {
    [[ -f $root/$1/build.ninja ]] || cmake -S "$root" -B "$root/$1" -G Ninja --log-level=WARNING "${@:2}" >&2
}

# build FOLDER [TARGET...]
build() {
    ninja -C "$root/$1" "${@:2}" >&2
}

# The page's linter, type checker and browser driver.
install_page_tools() {
    [[ $root/ui/node_modules -nt $root/ui/package-lock.json ]] ||
        npm --prefix "$root/ui" ci --ignore-scripts --no-audit --no-fund >&2
}
