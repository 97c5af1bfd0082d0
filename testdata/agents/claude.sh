#!/bin/sh
# A stand-in for Claude Code that runs its prompt as a shell script, and answers with the output.
case " $* " in *' --output-format '*) ;; *) echo "claude $*"; exit 4 ;; esac
prompt=$(cat)
echo "$*" >~/arguments
echo '{"type":"system","subtype":"init","session_id":"s1"}'
said=$(sh -ec "$prompt" 2>&1) || exit
said=$(printf %s "$said" | tr '\n' ' ')
printf '{"type":"result","subtype":"success","result":"%s","session_id":"s1","usage":{"input_tokens":10,"output_tokens":5}}\n' "$said"
