#!/bin/sh
# wine.sh PROGRAM ARGUMENTS...: run a Windows program in the folder that .ci/install-wine made, which TAU_WINE names.
# Run it only inside offline.sh. PYTHONUTF8 is not set, so pipes are cp1252, as on a Western Windows.
export WINEPREFIX="$TAU_WINE/prefix" WINEDEBUG=-all WINEPATH="Z:$TAU_WINE/py;Z:$TAU_WINE/py/Library/bin"
# numpy aborts in Wine's own ucrtbase, so conda-forge's comes first.
export WINEDLLOVERRIDES='mscoree,mshtml,winemenubuilder.exe,winedbg.exe=d;ucrtbase=n,b'
wine "$@"
status=$?
wineserver -k # only the server of this prefix
exit $status
