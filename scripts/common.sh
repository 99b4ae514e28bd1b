# shellcheck shell=bash
# What the scripts share.

PATH=$PATH:/usr/sbin
# shellcheck disable=SC2034
tools_dir=${XDG_CACHE_HOME:-$HOME/.cache}/strandline

die() {
    echo "error: $*" >&2
    exit 1
}

# Debian keeps the server's programs off the PATH.
postgres_bin() {
    local initdb
    initdb=$(command -v initdb || compgen -G '/usr/lib/postgresql/*/bin/initdb' | sort -V | tail -n 1)
    [ -n "$initdb" ] && dirname "$(realpath "$initdb")"
}

# Makes the virtual environment that a requirements file pins, unless it is already so.
python_environment() {
    local requirements=$1 home
    home=$tools_dir/$(basename "$requirements" .txt)
    cmp -s "$requirements" "$home/requirements.txt" && return
    echo "Installing $requirements in $home" >&2
    python3 -m venv "$home"
    "$home/bin/pip" install --quiet --requirement "$requirements"
    cp "$requirements" "$home/requirements.txt"
}
