"""What a build of `onnxruntime_perf_test` takes. Its usage leaves out some providers, so it is asked about those."""

import re
from dataclasses import dataclass

from farm.runtimes.onnxruntime.providers import PROVIDERS

SHORT_NAMES = [provider.aliases[0] for provider in PROVIDERS.known]
# Every option that it reads for these is in its usage. It drops any other without a word.
FULLY_DESCRIBED = ("acl", "armnn", "nnapi", "vsi_npu", "vsinpu")
NO_RESULT_FILE = "refuses-statistics"
PROVIDERS_ASKED = "providers-were-asked"

# Every form prints its usage for --help: Abseil's as asked, and the older ones as a complaint. Every form reads its
# arguments before the model, so one that takes them gets as far as missing the model. 1.1 demands a result file.
USAGE_COMMAND = f"""
usage=$("$tool" --help 2>&1); printf '%s\\n' "$usage"
refuses() {{ "$tool" -r 1 "$@" 2>&1 | grep -q -e 'perf_test .options' -e 'perf_test --help'; }}
results=/dev/null
refuses /nonexistent.onnx $results && {{ results=; echo {NO_RESULT_FILE}; }}
for name in {" ".join(SHORT_NAMES)}; do
    case $usage in *$name*) continue;; esac
    refuses -e $name /nonexistent.onnx $results || echo "takes -e $name"
done
echo {PROVIDERS_ASKED}
"""


@dataclass(frozen=True)
class Usage:
    # Empty: the tool has not been asked yet.
    text: str

    @property
    def writes_samples(self) -> bool:
        return NO_RESULT_FILE not in self.text

    def has(self, flag: str) -> bool:
        return bool(re.search(rf"(?m)^[ \t]*-?{flag}\b", self.text))

    def lacks(self, flag: str) -> bool:
        """Every build has -r. A text without it is no list of flags, and rules nothing out."""
        return self.has("-r") and not self.has(flag)

    def drops_option(self, short_name: str, option: str) -> bool:
        return self.has("-r") and short_name in FULLY_DESCRIBED and option not in self.text

    def refuses_provider(self, short_name: str) -> bool:
        was_asked = PROVIDERS_ASKED in self.text and short_name in SHORT_NAMES
        return was_asked and short_name not in self.text
