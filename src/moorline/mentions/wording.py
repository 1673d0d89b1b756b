"""The English phrases that say what a sentence claims about the things that it mentions.

The patterns are matched without regard to case, against text in which `THING` stands for each mention.
They are compiled on first use.
"""

import re

THING = "§"
_LIST = rf"(?:{THING}(?: \w+)?(?:,? (?:or|nor|and)|,) (?:an? |any )?)*"
_HAVE = r"use|have|ha|import|ship|bundle|include|contain|need|define|add|provide|support|depend|commit|keep"

# These end just before a mention.
DENIAL_BEFORE = (
    r"(?:(?:\b(?:is|are|has|have|ships?|uses?|needs?|keeps?)|['’]s) (?:still )?(?:no|neither)"
    r"|\bno dependenc(?:y|ies) on|\blacks"
    r"|\bthere (?:isn['’]t|aren['’]t|is not|are not|is no longer)"
    rf"|(?:\bdoes(?:n['’]t| not)|\b(?:we|they) (?:don['’]t|do not|never|no longer)) (?:{_HAVE})(?: on)?"
    rf"|\b(?:never|no longer) (?:{_HAVE})s(?: on)?"
    rf"|\b(?:nothing|no \w+) (?:here )?(?:{_HAVE}|call)s(?: on)?"
    rf") (?:an? |any |the )?(?:(?:such|separate|dedicated|built-in|top-level|root) )?{_LIST}$"
)
# "No `setup.py`" states a fact, while "No `print` calls" may be a rule, so this counts for paths only.
BARE_DENIAL_BEFORE = rf"\bno {_LIST}$"
ASIDE_BEFORE = (
    r"\b(?:e\.?g|i\.?e|for (?:example|instance)|examples?:|such as|like|say|previously|formerly|originally"
    r"|used to|instead of|rather than|unlike|the old|the former)\b"
)
NEGATION_BEFORE = rf"(?:\b(?:no|not|never|without|avoid|neither|nor)|n['’]t) (?:[\w-]+ ){{0,3}}{_LIST}$"

FORBIDDEN_BEFORE = (
    rf"(?:\b(?:no|not|never|avoid|nor)|n['’]t|\b(?:never|not|n['’]t) (?:use|add|create|import|call|introduce)"
    rf"|\binstead of|\brather than) (?:\w+ing )?(?:an? |the |any )?{_LIST}$"
)
POINTS_AT_A_FILE = r"\b(?:(?:is|are|lives?|defined|declared|kept|found) in|see) $"

# These start just after a mention.
_REST_OF_LIST = (
    rf"(?:(?:,? (?:or|and)|,) {THING})*(?: (?:file|folder|directory|module|function|class|method)s?)?"
)
DENIAL_AFTER = (
    rf"{_REST_OF_LIST} (?:do(?:es)?(?:n['’]t| not) exist|no longer exists?|(?:is|are) (?:gone|absent)"
    r"|(?:is|are)(?:n['’]t| not) (?:committed|checked in)"
    r"|(?:was|were|has been|have been) (?:removed|deleted|dropped)(?! (?:from|when|if|by)))\b(?! (?:on|in|until|when))"
)
SCRIPT_AFTER = r" (?:npm |package |make |tox )?(?:script|target|recipe|task|environment|env)\b"

# Anywhere in a sentence, these mean that what it mentions need not exist.
HEDGE = (
    r"\b(?:no|not|never|without|avoid|missing|absent|gone|if|unless|whether|optional(?:ly)?|applicable"
    r"|will|would|could|might|may|shall|should|plan(?:s|ned|ning)?|todo|propos\w+|future|later|yet|next|once"
    r"|going to|intend\w*|want|consider|new|add|adding|put|creat\w+|generat\w+|writes?|written|emits?|produces?"
    r"|outputs?|saves?|saved|download\w*|scaffold\w*|cop(?:y|ied|ies)|move|split|extract|at run ?time|temporary"
    r"|was|were|had|old|former(?:ly)?|previous(?:ly)?|legacy|used to|remov\w+|delet\w+|dropped|renamed|moved|replac\w+"
    r"|merged|instead|rather|e\.?g|examples?|instance|such as|like|say|says|said|imagine|suppose|hypothetical"
    r"|prints?|printed|reports?|fails? with|traceback|error:|upstream|third-party|library|librar(?:y['’]s|ies)"
    r"|dependency|site-packages|node_modules|(?:other|another|their|that|separate|sibling) (?:repo\w*|project)"
    r"|branch|users['’]|user['’]s|your)(?!\w)|n['’]t\b"
)

# After a mention, only these do. "`a.py` does not retry" and "`a.py` writes a log" still say that it exists.
HEDGE_AFTER = (
    r"\b(?:will|would|could|might|plan(?:s|ned)?|todo|propos\w+|future|later|yet|soon|to be|exists?|present|there"
    r"|missing|absent|gone|optional|examples?|instance|hypothetical|placeholder|generated|created|written|produced"
    r"|downloaded|copied|output|at (?:run|build) ?time|was|were|used to|removed|deleted|dropped|renamed|moved|replaced"
    r"|not found|no such|upstream|third-party|library|package|dependency|repo\w*|project|branch)\b"
    r"|^ (?:should|is to|is going)\b"
)

# Anywhere in a sentence, these mean that it tells of something that is known to be gone.
PAST = (
    r"\b(?:previously|formerly|used to be|no longer|deprecated|replaces|reintroduce|(?:is|are) gone"
    r"|(?:was|were|been) (?:\w+ )?(?:removed|deleted|renamed|moved|replaced|dropped|merged|split|retired)"
    r"|the (?:old|former|removed|deleted)|(?:renamed|moved|migrated) from)\b"
)

_USED = r"called|used|instantiated|constructed|imported|referenced|invoked|read|set|raised|thrown"
# The subject stands before these, and its users after them.
SOLE_USE = (
    rf"\bonly (?:ever )?(?:{_USED}) (?:from|by|in|inside|within)\b"
    rf"|\b(?:{_USED}) (?:only|solely|exclusively) (?:from|by|in|inside|within)\b"
    rf"|\b(?:{_USED}) (?:from|by|in) (?:just|only|exactly) (?:one|two|three)\b"
    rf"|(?:\bnot|\bnever|n['’]t) (?:{_USED}) (?:from |by |in )?"
    r"any(?:where|thing)(?: else)? (?:but|except|(?:other )?than)\b"
    r"|\bhas (?:(?:just|only|exactly) one|a single|no) (?:callers?|users?|call sites?)\b"
    rf"|\b(?:is|are) (?:unused|never (?:called|used)(?: anywhere)?$|not (?:called|used) anywhere)"
)
# The subject stands just after these, and its users before it or after it.
SOLE_USER = (
    rf"\b(?:only|nothing (?:but|except)) (?:the )?(?:{THING}(?: \w+)?|\w+(?= calls))(?: and {THING})? "
    rf"(?:calls?|uses?|imports?|instantiates?) (?={THING})"
    rf"|\b(?:only|sole) (?:callers?|users?|call sites?) of (?={THING})"
)
USE = rf"\b(?:is|are) (?:also )?(?:{_USED}) (?:from|by)\b"
PLACE = (
    r"\b(?:(?:is|are) (?:all |both )?(?:(?:defined|declared|implemented|located|kept) )?|(?:all |both )?lives? )"
    rf"in (?:both )?(?={THING})"
)
# The class that follows is only a means. A change inside it does not touch what the sentence says.
BEFORE_A_COLLABORATOR = (
    r"\b(?:uses|tries|wraps|picks|chooses|selects|(?:falls back|delegates|defaults) to|(?:built|based) on) "
    rf"(?:an? |the )?{_LIST}$"
)
DESCRIBES_A_COLLABORATOR = r"^(?:['’]s| (?:that|to|with|for|so))\b|\b(?:it|its|they|which|whose|where)\b"
# After a statement of place or use, these show that the text goes on to say how the code behaves.
MORE_ABOUT_IT = r"\b(?:it|its|they|which|whose|where)\b|\band (?:(?:never|always|also|then) )?\w+s\b"

RUNTIME_DEPENDENCIES = (
    r"\b(?:no|zero|only|sole|single|one) (?:(?:runtime|production|external|third-party|required) )+dependenc(?:y|ies)\b"
    r"|\b(?:has|have) (?:no|zero) dependencies\b(?! (?:on|between))|\b(?:dependency-free|zero-dependency)\b"
    r"|\b(?:is|are) (?:the|its|our) (?:only|sole) dependenc(?:y|ies)(?=$|[,.;:])"
    r"|\b(?:only|sole) dependenc(?:y is|ies are)\b"
)
ABSENT_FOLDER = r"\b(?:is|['’]s|has|have) no ([a-z][\w-]+) (?:folder|directory)(?=$|[,.;:]| (?:here|yet)\b)"
# The word that is captured is said to be absent, though it is not written as code.
ABSENT_WORD = (
    r"(?:\bdoes(?:n['’]t| not)|\bwe (?:don['’]t|do not|never|no longer)|\bnever(?= \w+s\b)|\bno longer) "
    r"(?:use|import|depend)s?(?: on)? ([a-z][\w-]{2,})(?=$|[,.;:]| (?:anywhere|here|at all|any ?more|or)\b)"
    r"|\b(?:is|has|have) no ([a-z][\w-]{2,}) (?:support|dependency|integration|backend)\b"
    r"|\bno dependency on ([a-z][\w-]{2,})(?=$|[,.;:]| or\b)"
)

# The name of a tool or package is often an ordinary word too. These tell the two apart.
_MEANS = r"use[sd]?|using|with|by|via|through|needs?|requires?|runs?"
BEFORE_A_MEANS = rf"\b(?:{_MEANS}) $"
BEFORE_A_TOOL = rf"(?:^[-# ]*|\b(?:{_MEANS}|on|from|and|is|are) )$"
BEFORE_ANY_NOUN = r"\b(?:in|to|the) $"
_NEXT_PART = r"and|or|plus|in|on|for|to|at|as|with|from|before|after|when|here"
AFTER_A_WHOLE_NAME = rf"^(?:\W*$|[,.)]| \(| {THING}| v?\d| (?:{_NEXT_PART})\b)"
AFTER_A_PACKAGE = r"^ (?:package|crate|library|gem|dependency)"
AFTER_A_SUBJECT = r"^ (?:and \S+ \w+|\w+s)\b"
BETWEEN_LISTED_TOOLS = r"^(?:,|,? (?:and|or|nor|plus)) $"
BETWEEN_CONTRASTED_TOOLS = r"^(?: \w+){0,3}(?:, not| and not| rather than| instead of) $"
ANY_NEGATION = r"\b(?:no|not|never|nothing|neither|rather|instead)\b|n['’]t\b"
UNUSED_BEFORE = r"(?:\bdoes(?:n['’]t| not)|\bwe (?:don['’]t|do not|never)) (?:use|depend on) $"
UNUSED_AFTER = r"^ (?:is not|isn['’]t) (?:used|supported|set up|installed)(?:\W*$| (?:here|anywhere|yet)\b)"
AFTER_AN_ABSENT_TOOL = (
    r"^(?: (?:setup|support|config\w*|build|integration|dependency))?"
    r"(?:\W*$|,| (?:or|nor|here|anywhere|yet|at all|in (?:this|the) (?:repo\w*|project))\b)"
)
# A sentence with one of these stays true when the tool that it names comes or goes.
CHANGE_OF_TOOLS = (
    r"\b(?:(?:migrat|switch|mov)\w+ (?:\w+ )?(?:away|off|from)|(?:will|to|should) (?:drop|remove|replace)"
    r"|(?:being|be) (?:dropped|removed|replaced|phased)|phas\w+ out)\b"
)
BEFORE_A_PAST_VERSION = r"\b(?:since|before|until|after|as of|dropped|was) `?$"

NAMING_STYLES = ("camelCase", "PascalCase", "snake_case", "kebab-case", "UPPER_CASE", "SCREAMING_SNAKE_CASE")
# Words that say nothing about a recipe or a setting, though some are also the names of packages.
_COMMON_WORDS = """
    about after all also and any app are args because before both build but cache can check checks clean click code
    color command config cookie copy core data debug default dev diff dist doc docs does doesn done each echo else
    env error errors event events exit fail fails false file files first for format fresh from function has have http
    index install into its just lib line lines lint list local log main make methods mode module must name need
    needs new node not npm off once one only open option options other out output over package path plain print
    process project python read release request requests root run runs same script scripts send server set setting
    should source src start string target test tests than that the them then there they this time true type types
    until url use used user uses util utils value version via was when which will with without work write yes you
"""
COMMON_WORDS = frozenset(_COMMON_WORDS.split())
# These are there whether or not a script or a package has their name.
_PLATFORMS_AND_UTILITIES = """
    android apple apt awk bash brew cargo cat cd chmod chrome ci composer cp curl docker export find firefox gh
    git github gitlab google grep gzip ios jq linux ls macos microsoft mkdir mv pip rm safari sed sh shell ssh sudo
    tar ubuntu unicode unix wget windows zip zsh
"""
PLATFORMS_AND_UTILITIES = frozenset(_PLATFORMS_AND_UTILITIES.split())


def matches(pattern: str, text: str) -> bool:
    """Return True if the pattern is found in the text, in any letter case."""
    return re.search(pattern, text, re.IGNORECASE) is not None
