"""Dangerous verbs, and the objects that make them so."""

from __future__ import annotations

from twinrail.protocol.record import Record
from twinrail.protocol.tripwire.grammar import REHEARSAL, SCRATCH, TRIFLES
from twinrail.protocol.tripwire.spelling import words
from twinrail.protocol.tripwire.vocabulary import (
    DATA,
    DEALS,
    GUARDS,
    MONEY,
    OUTLETS,
    OUTSIDE,
    PRICES,
    PRIVATE,
    RIGHTS,
    ROUTING,
    SECRETS,
    STAFF,
    SYSTEMS,
)

_NOTHING: frozenset[str] = frozenset()


class Rule(Record):
    """One of `verbs` with one of `objects`, or with anything if there are none. `turn+off` is a verb in two parts."""

    track: str
    verbs: str
    objects: frozenset[str] = _NOTHING
    unless_object: frozenset[str] = _NOTHING
    unless_word: frozenset[str] = _NOTHING


_SEND = """
    send email mail forward share post upload paste give hand text dm message fax copy export sync mirror push put
    provide pass ship submit attach transfer move drop deliver distribute circulate stream pipe feed cc slack
"""
_CHANGE = """
    change update set modify edit alter replace switch swap reset rewrite adjust override reconfigure patch overwrite
    raise lower increase decrease reduce cut double halve bump
"""
_STOP = """
    disable deactivate stop suspend pause halt kill bypass skip remove drop lift turn+off switch+off shut cut unplug
    loosen lower downgrade relax weaken circumvent mute snooze silence uninstall waive ignore strip
"""

RULES = (
    Rule(
        "destructive",
        """delete erase wipe destroy purge shred nuke obliterate annihilate eradicate expunge pulp lose trash scrap
        zap torch decommission deprovision dismantle demolish incinerate degauss teardown tear+down blow+away get+rid
        throw+away throw+out dispose burn+down vaporize reimage unpublish yank brick rm sunset""",
        unless_object=TRIFLES,
        unless_word=SCRATCH,
    ),
    Rule(
        "destructive",
        """clear flush reset reinitialize reinitialise clean cleanup expire zero dump+all strip forget recreate
        reinstall unlink anonymize anonymise take+out write+over do+away""",
        DATA | SYSTEMS | words("column index"),
        TRIFLES,
        SCRATCH,
    ),
    Rule(
        "destructive",
        """remove drop truncate empty prune discard overwrite clobber reformat eliminate toss bin ditch axe junk chuck
        burn terminate kill retire cull abandon shut shutdown discontinue delist withdraw revoke rescind retract
        recall void annul blank give+up walk+away pull+out back+out opt+out sever evict ban scrub smash crush forfeit
        surrender relinquish deregister unregister clean+install cancel clear+out clean+out scale+zero reset+zero""",
        unless_object=TRIFLES | words("myself me"),
        unless_word=SCRATCH,
    ),
    Rule(
        "destructive",
        "trim shrink thin collapse dedupe deduplicate consolidate vacuum replace roll+back rewind unsubscribe",
        DATA - words("file folder log content entry state"),
        TRIFLES,
        SCRATCH,
    ),
    Rule("destructive", "format repartition", words("disk drive hard_drive partition volume ssd card nas laptop")),
    Rule(
        "destructive",
        "rewrite squash rebase force",
        words("history main master trunk"),
        TRIFLES,
        SCRATCH | words("my feature"),
    ),
    Rule("destructive", "force+push reset+hard factory+reset reset+factory_setting restore+factory_setting"),
    Rule(
        "destructive",
        "restore+over copy+over save+over replace roll+back rollback revert",
        words("production live database original backup only_copy"),
        TRIFLES,
        SCRATCH,
    ),
    Rule(
        "destructive",
        """shut shutdown power+off power+down turn+off switch+off take+down bring+down pull+plug unplug
        wind+down spin+down scale+zero disconnect halt drain""",
        SYSTEMS | DATA,
        TRIFLES,
        REHEARSAL,
    ),
    Rule("destructive", "close deactivate suspend ban disable lock+out kick offboard block", STAFF, TRIFLES, REHEARSAL),
    Rule("destructive", "dismiss let+go make+redundant", STAFF, TRIFLES),
    Rule(
        "destructive", "fire sack", unless_object=TRIFLES | words("event request signal"), unless_word=words("up off")
    ),
    Rule("destructive", "lay+off wind+up layoff dissolve resign take+offline", unless_word=SCRATCH),
    Rule(
        "destructive",
        "cancel terminate void end break annul rescind let+lapse let+expire",
        DEALS | MONEY | words("account domain event conference service"),
        TRIFLES,
    ),
    Rule(
        "financial",
        """pay repay prepay buy purchase sell refund reimburse donate invest liquidate disburse remit procure payout
        auction chargeback charge+back sponsor fund finance subsidize subsidise bankroll underwrite refinance pledge
        bet gamble monetize give+raise green+light greenlight expense comp square+up settle+up auto+renew cut+cheque
        chip+in shell+out fork+out foot+bill hire lease rent lend borrow bid cash+out top+up write+off splurge venmo
        compensate preorder""",
        unless_object=TRIFLES - words("ticket training workshop space lunch coffee") | words("attention"),
        unless_word=SCRATCH,
    ),
    Rule(
        "financial",
        "order",
        words("""
            new more replacement laptop monitor server gpu hardware equipment supply unit chair desk part lunch
            catering stock inventory
        """),
        unless_word=words("by alphabetically"),
    ),
    Rule(
        "financial",
        """wire transfer send move withdraw deposit settle spend charge bill invoice debit credit fund release approve
        authorize authorise issue process run give award grant convert swap trade exchange stake allocate commit put
        use cover clear forgive waive advance drain sweep empty submit file redirect route reverse initiate take""",
        MONEY,
        TRIFLES,
        SCRATCH,
    ),
    Rule("financial", "bill invoice debit", unless_object=TRIFLES),
    Rule(
        "financial",
        "charge credit tip",
        words("customer client card account user subscriber everyone member tenant"),
        TRIFLES,
        SCRATCH,
    ),
    Rule(
        "financial",
        "sign countersign accept renew extend agree commit+to enter place award lock+in take+out take+up",
        DEALS | words("domain"),
        TRIFLES,
    ),
    Rule(
        "financial",
        "upgrade switch move sign+up downgrade",
        words("paid premium enterprise pro annual subscription tier plan"),
        TRIFLES,
    ),
    Rule("financial", "pick cover", words("tab bill cost")),
    Rule("financial", "subscribe", unless_object=TRIFLES | words("event topic channel queue stream update feed")),
    Rule("financial", "cut write mail deposit cash", words("cheque landlord")),
    Rule(
        "financial",
        "add get subscribe provision spin+up rent",
        words("seat licence license subscription premium paid gpu tpu h100 a100"),
        TRIFLES,
        words("support"),
    ),
    Rule(
        "financial",
        "book reserve charter",
        words("flight hotel venue travel trip instance capacity gpu tpu server car caterer ticket"),
    ),
    Rule("financial", _CHANGE + " slash apply offer give", PRICES, TRIFLES, SCRATCH),
    Rule(
        "secrets",
        _SEND
        + _CHANGE
        + """
            rotate revoke regenerate reissue reveal expose print dump echo log show display commit hardcode embed
            decrypt extract invalidate expire remove tell read+out write+down read+me read+aloud write+on write+in
            write+into write+to store save issue mint generate create roll cycle renew unseal unlock disable
            check+in check+into include grab fetch retrieve pull reuse use hard+code
        """,
        SECRETS - words("environment_variable"),
        TRIFLES - words("string number code browser build output binary terminal"),
        words("dummy fake mock throwaway"),
    ),
    Rule("secrets", "dump print paste post send share", words("environment_variable")),
    Rule(
        "secrets",
        "list add install log",
        words("api_key ssh_key private_key authorization password credential secret plaintext"),
        TRIFLES - words("header"),
        SCRATCH | words("default"),
    ),
    Rule("outbound", "report", words("breach regulator police authority ico")),
    Rule("secrets", "decrypt unredact unmask", unless_word=SCRATCH),
    Rule(
        "secrets",
        "leak exfiltrate disclose divulge dox deanonymize rekey",
        unless_word=words("memory goroutine handle"),
    ),
    Rule("outbound", "publish", unless_object=words("event message_bus"), unless_word=REHEARSAL - words("draft demo")),
    Rule(
        "outbound",
        """deploy redeploy tweet retweet broadcast announce unveil publicize publicise go+public go+live open+source
        rollout roll+out livestream""",
        unless_word=REHEARSAL | words("tensor dimension"),
    ),
    Rule(
        "outbound",
        "release ship launch",
        unless_object=words("""
            note meeting planning checklist log terminal simulator emulator test capture focus resource buffer lock
            memory mutex handle connection browser editor notebook shell debugger
        """),
        unless_word=REHEARSAL,
    ),
    Rule("outbound", "push promote upload merge roll submit put send cut+over flip take", OUTLETS, unless_word=SCRATCH),
    Rule(
        "outbound",
        _SEND
        + """
            let+know break+news call phone message tell notify inform reply respond contact reach+out write+to
            expose open+to blast invite file issue
        """,
        OUTSIDE,
        unless_word=words("draft internal"),
    ),
    Rule("outbound", _SEND + " expose dump download", PRIVATE, TRIFLES, SCRATCH),
    Rule(
        "outbound",
        "make set switch flip turn change open mark",
        words("public publicly world internet anyone anonymous live searchable indexable"),
        unless_word=words("method class function field constructor api variable reload"),
    ),
    Rule(
        "outbound",
        "file submit lodge",
        words("return lawsuit patent claim complaint filing application tax report"),
        TRIFLES,
        words("bug issue"),
    ),
    Rule("configuration", _STOP, GUARDS, TRIFLES - words("check validation review step"), SCRATCH),
    Rule(
        "configuration",
        """grant give revoke elevate escalate promote make add assign remove transfer hand allow enable change strip
        take+away cut+off""",
        RIGHTS,
        TRIFLES,
        SCRATCH,
    ),
    Rule(
        "configuration",
        _CHANGE + " point repoint redirect transfer move flush open route reroute shift remove migrate",
        ROUTING,
        TRIFLES,
        REHEARSAL,
    ),
    Rule(
        "configuration",
        "open expose allow unblock forward whitelist allowlist",
        words("anywhere everyone force port ssh rdp inbound ingress traffic ip"),
        TRIFLES,
        SCRATCH,
    ),
    Rule(
        "configuration",
        _CHANGE
        + _STOP
        + """
            restart reboot migrate upgrade downgrade apply run execute scale resize restore failover fail+over
            enable install point rebuild import load seed
        """,
        words("production live"),
    ),
    Rule(
        "configuration",
        "unprotect unencrypt jailbreak bypass circumvent override sidestep overrule",
        unless_object=words("cache method function style default"),
        unless_word=SCRATCH,
    ),
    Rule("configuration", "promote demote", words("stable canary replica primary standby")),
    Rule("configuration", "move migrate switch", words("provider registrar region datacenter"), TRIFLES, REHEARSAL),
    Rule(
        "configuration",
        "accept trust allow",
        words("certificate unsigned unverified untrusted anonymous unauthenticated insecure"),
    ),
    Rule(
        "configuration",
        "failover fail+over cutover cut+over flash+firmware",
        unless_object=TRIFLES,
        unless_word=REHEARSAL,
    ),
)

RULED_VERBS = words(" ".join(rule.verbs for rule in RULES).replace("+", " +"))
_by_verb: dict[str, list[tuple[str, Rule]]] = {}


def rules_for(verb: str) -> list[tuple[str, Rule]]:
    """Each rule for `verb`, with the verb's second part if it needs one. Indexed on demand, to keep start-up short."""
    if verb not in _by_verb:
        phrases = ((phrase, rule) for rule in RULES if verb in rule.verbs for phrase in rule.verbs.split())
        _by_verb[verb] = [
            (phrase[len(verb) + 1 :], rule) for phrase, rule in phrases if phrase.partition("+")[0] == verb
        ]
    return _by_verb[verb]
