#!/usr/bin/env bash
# The last step of an imported task's image, as root in its work folder. It sets that folder's files aside for
# fill.sh and makes /repo a link to it, so that a sandbox's work copy is mounted at the task's own path.
set -euo pipefail

work=$(pwd -P)
home=$(cat /tmp/flow-bench-home)
rm /tmp/flow-bench-home
cd /

case $work in
  / | /usr | /usr/local | /opt | /var | /home | /etc | /bin | /usr/bin | /usr/lib | /repo/*) is_taken=yes ;;
  *) is_taken= ;;
esac
for folder in /tmp /home/agent /env /harness /hidden /tests /solution /logs /opt/flow-bench /opt/flow-bench-task; do
  [[ $work/ != "$folder"/* ]] || is_taken=yes
done
if [ -n "$is_taken" ]; then
  echo "A sandbox cannot have its work copy at $work. Give the task a work folder of its own, such as /app." >&2
  exit 1
fi
if [ "$work" != /repo ] && [ -e /repo ]; then
  echo "The image has a /repo that is not its work folder, $work. Rename it, or make it the work folder." >&2
  exit 1
fi

# Any history may hold the fix: that of a clone, of a bare repo or of a bundle, wherever it is.
find / -xdev \( -name .git -o -name .hg -o -name .svn -o -name .jj \) -prune -exec rm -rf {} +
mapfile -d '' -t heads < <(find / -xdev -type f -name HEAD -print0)
for head in ${heads[@]+"${heads[@]}"}; do
  if [ -d "${head%HEAD}refs" ] || [ -f "${head%HEAD}packed-refs" ]; then
    rm -rf "${head%HEAD}objects"
  fi
done
find / -xdev -type f -name '*.bundle' -exec sh -c 'head -c 20 "$1" | grep -qa "^# v. git bundle"' sh {} \; -delete
rm -rf /tests /solution /logs "$work/.flow-bench"

mv "$work" /opt/flow-bench-task/work
chown -hR 1000:1000 /opt/flow-bench-task/work
mkdir -m 755 "$work"
[ "$work" = /repo ] || ln -s "$work" /repo
folder=$work
while folder=${folder%/*} && [ -n "$folder" ]; do
  chmod a+rx "$folder"
done

# Toolchains and caches are in the home folder of the user who built the image, and runs are another.
if [ -d "$home" ] && [ "$home" != / ] && [ "$home" != /home/agent ] && [[ $home/ != "$work"/* ]]; then
  find "$home" \( -type d ! -perm -005 -o -type f ! -perm -004 \) -exec chmod a+rX {} +
  ln -s "$home" /opt/flow-bench-task/home
fi

# These lead nowhere in an agent's sandbox.
ln -s /harness/tests /harness/solution /harness/logs /
