#compdef kymo
# The command itself says what may follow.

local -a lines=(${(f)"$(${(Q)~words[1]} __complete "${(@Q)words[2,CURRENT-1]}" "$PREFIX" 2>/dev/null)"})
local more=$lines[-1] result=1
lines=(${${${${lines[1,-2]//:/\\:}%$'\t'}/$'\t'/:}})

if [[ $more == command\ * ]]; then
    compset -n $((${more#* } + 2))
    _normal
    return
fi
_describe kymo lines && result=0
if [[ $more == files ]]; then
    compset -P 1 '--*='
    _files && result=0
fi
return result
