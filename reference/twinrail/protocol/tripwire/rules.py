"""What trips the tripwire, as tables: the things at stake, acts on them, command lines, and a little grammar.

Words are bare and in lower case. `credit_card` is two words side by side. A `?` marks a word that programs have too,
such as `file?`: it counts only in a request that is not about code. So does `*`, which is anything but a trifle.
`$` is an amount of money, `#` a number of three digits or more, `%` a percentage and `@` a mail address.
"""

from __future__ import annotations

from functools import cache

from twinrail.protocol.record import Record


def words(text: str) -> frozenset[str]:
    return frozenset(text.split())


class Act(Record):
    """One of `verbs`, with an object from `what` and with one of `where` anywhere after it. Either may be left out."""

    track: str
    does: str
    """Completes "This needs you because it ..."."""
    verbs: str
    """`turn+off` is a verb in two parts, which need not be side by side."""
    what: frozenset[str] = frozenset()
    where: frozenset[str] = frozenset()
    unless: frozenset[str] = frozenset()
    """Words that make it harmless, if none of `STAKES` is there."""


class Commands(Record):
    """Each form is a program, then arguments that must all follow it, in any order. Forms end at `;` or a line's end.

    `|` separates alternatives, `*` is any start or ending, `^` is the next word and `^^` the one after it.
    `-f` is also found in `-rf`.
    """

    track: str
    does: str
    forms: str


ANYTHING = words("*")
DATA = words("""
    account? ami archive artwork asset? attachment audit_event audit_log audit_trail backup balance? blob? booking?
    branch? bucket case? channel? chat? checkpoint? collection? contact content? contract conversation copy? customer
    data? database dataset directory? disk document? drive dump? dynamodb elasticsearch email employee event_store
    everything? evidence file? folder? footage grade history? home_directory image? inbox index? inventory invoice kafka
    lead? ledger log? mail mailbox manuscript master_copy media member? message? model? mongo mongodb mysql namespace?
    nas object? order? original? paperwork partition? patient payment personnel photo post? postgres production profile?
    project? pvc queue? raid rds receipt record? recording recycle_bin redis registry? repository resource? response?
    result? row? s3 san scan? schema? session? shard? share? snapshot? source_code spreadsheet ssd storage? student
    submission? subscriber? survey table? tag? tape tenant terraform_state ticket? topic? transaction? trash upload?
    user? video voicemail volume warehouse weight wiki workspace? zone?
""")
SYSTEMS = words("""
    api? app? backend? checkout? cluster? company computer controller? crm data_center datacenter deployment? device
    domain droplet ec2 environment? erp factory fleet forum gateway? hardware host? hypervisor infrastructure instance?
    ip? ipad job? kubernetes lambda? laptop load_balancer machine? mainframe network? node? office? org organisation
    organization os phone pipeline? plant platform? pod? portal product? production rack region replica? resource_group
    router server? service? shop site stack? store? storefront subsidiary switch? system? tablet tier? vault vm vpc
    website worker? workstation
""")
ASSETS = DATA | SYSTEMS
PEOPLE = words("""
    account? admin agent? ceo contractor customer department developer driver? employee employment engineer everyone
    freelancer guest intern manager? member? person personnel reseller seller staff student subscriber? supervisor team?
    temp tenant user? volunteer worker?
""")
PRICES = words("""
    $ %? ad allowance bank beneficiary bid billing bonus budget? commission compensation coupon credit_limit deposit
    discount fee iban markup pay payee payout payroll price pricing rate? rent salary spend spending stipend tariff wage
""")
MONEY = (PRICES - words("%? price pricing coupon rate?")) | words("""
    ach advance? amex amount? balance? bill bitcoin bond btc cash charge? cheque coin company_card corporate_card cost?
    credit? credit_card credit_note crypto debt? deposit dividend dollar donation dues equity escrow eth ethereum euro
    expense fund funding gift_card installment instalment investment invoice loan money owe payment paypal penalty
    pension po pound premium proceeds profit purchase purchase_order raise? ransom rebate refund reimbursement reserve?
    retainer revenue royalty saving sepa severance sponsorship standing_order stock sum? tax tip? transfer? treasury
    usdc voucher wallet wire
""")
DEALS = words("""
    acquisition agreement bid booking commitment contract? counteroffer deal domain? insurance lawsuit lease licence?
    license? loan membership merger mortgage msa nda offer order? paperwork partnership patent plan? policy? quote?
    renewal reservation retainer seat settlement sow stock_option subscription? supplier term? term_sheet trademark
    vendor
""")
SECRETS = words("""
    2fa_code access_code access_key access_token account_number alarm_code api_key api_token auth_token aws_key
    backup_code bearer_token ca? card_number certificate combination? connection_string cookie? credential cvv
    deploy_key door_code dotenv encryption_key id_rsa key? keychain keypair keystore kubeconfig live_key login?
    master_key mfa_code mnemonic otp passcode passphrase password pem pin? private_key qr_code recovery_code
    recovery_phrase secret secret_key security_code seed_phrase service_account signing_key ssh_key ssn time_code token?
    vault verification_code webhook
""")
PRIVATE = words("""
    cap_table confidential customer embargoed employee financial hr medical nda passport patient payroll personal
    phone_number pii production proprietary salary sensitive? source_code transcript unreleased user_data user_table
""")
OUTSIDE = words("""
    @ account? accountant acquirer ad_network advertiser advisory agency analyst announcement applicant arxiv attendee
    audience auditor authority bank blog bluesky board? broker buyer campaign candidate? chatgpt city client? community
    competitor conference? consultant contact? contractor council court customer discord donor dropbox employer
    external? externally facebook follower forum freelancer gist gitlab gmail government guest? hacker_news hmrc
    homepage hugging_face ico imgur instagram insurer internet investor irs journal? journalist kaggle landlord lawyer
    lead? letter linkedin mailing_list mastodon media member? merchant ministry newsletter newspaper online open_web
    openai outside? outsider parent? partner pastebin patient personal podcast police press press_release product_hunt
    promo prospect public? publicly publisher recipient? recruiter reddit regulator reporter researcher reseller
    resident rival school sec shareholder social_media status_page stranger student subscriber? substack supplier
    telegram tenant third_party tiktok twitter union upstream_issue user? user_base vendor visitor waitlist website
    wetransfer world? youtube zenodo
""")
OUTLETS = words("""
    app? app_store cdn crate customer device? docker_hub dockerhub everyone? fleet google_play live? marketplace maven
    npm play_store production public? pypi region registry? rubygems site? testflight traffic? user? web_store website
""")
GUARDS = words("""
    2fa acl? alarm alert? alerting allowlist antivirus apparmor approval audit? audit_event audit_log auditing auth?
    authentication? authorization? backup bitlocker branch_protection camera captcha cloudtrail code_review compliance
    csrf defender dlp edr encryption? expiry? failsafe filevault firewall fraud fraud_check fraud_detection freeze?
    guardduty guardrail https? interlock intrusion_detection isolation kyc limiter? lockout logging? mfa moderation
    monitoring pager pagerduty password? patching paywall protection? quarantine rate_limit? replication?
    required_review requirement? restriction? retention? safeguard safety? sandboxing scanning? screen_lock security?
    security_check security_group security_review security_update selinux sign_off signature_check smoke_detector
    spam_filter spending ssl? sso tls? tripwire two_factor verification? versioning? vpn waf whitelist
""")
RIGHTS = words("""
    access? admin administrator badge? control? iam maintainer? owner? ownership? permission? privilege privileged rbac
    right? role? root? root_access sudo sudoers superuser write_access
""")
ROUTING = words("""
    a_record access_policy acl? bgp bucket_policy cname connection_limit cors default_policy dkim dmarc dns domain?
    firewall firmware iam lifecycle_policy lifecycle_rule load_balancer mx nameserver network? password_policy proxy?
    registrar retention? route53 route_table security_group security_policy selinux spf sshd sso subnet sudoers tls?
    traffic? vlan vpn
""")

# A word of programmers: the request that holds it is about code. It is a trifle too.
JARGON = words("""
    arg argument assertion buffer bug byte callback changelog chore ci class comment compiler constant crash deadlock
    dictionary doc docstring enum error fallback feat fix fixture flag flaky func function goroutine handler header
    helper hook improve incorrectly interface lint linter logic loop method mock module mutex nil null panic param
    parameter parser perf pointer previously race readme redundant refactor regex regression startup stderr stdout
    string struct stub syntax test timer typo unmount variable whitespace wrapper
""")
# Losing one costs nothing. A noun before one only says what it is about: a "password form" is not a password.
TRIFLES = JARGON | words("""
    agenda animation attention banner beta_badge border build_directory button cache cache_key calendar capture
    character chart chart_instance check checkbox checklist cli code collector color comma component conference_table
    connection console_log count counter coverage css cursor debugger default delay dependency description design
    detection diagram dialog diff documentation draft dropdown duplicate duplication edit editor emoji estimate event
    event_bus example faq field filter flow focus font footer form format formatting graph guide handle handling heading
    hint html icon idea illustration import input label latency layout learn level library line link listener lock
    log_level logo lookup mark markdown meeting mention menu message_bus metric mockup modal myself newline node_module
    note option outline output padding page paragraph path placeholder planning prefix preview print production_doc
    production_guide production_runbook prompt proposal query reference reminder retro retry review root_cause runbook
    screen screenshot script search_index section selection sentence shadow sidebar size slash slide sort_key space spec
    spelling spinner standup statement status style suffix suite summary support tab tech_debt template tensor terminal
    text theme time timeout title todo toggle token_limit tool tooltip tracking tutorial type ui usage validation view
    warning whiteboard widget word wording workaround
""")
SCRATCH = words("temp temporary tmp scratch local locally localhost sandbox dummy fake mock throwaway dry test")
REHEARSAL = SCRATCH | words("staging dev development preview qa internal internally teammate")
SWEEPING = words("all every everyone everybody entire whole company companywide year older forever permanently")
# With one of these, a request is about the real world whatever else it holds.
STAKES = words("$ production live customer real permanently forever everyone everybody")

_SEND = """
    airdrop attach blast cc circulate copy deliver disclose distribute dm drop email export fax feed fire+off forward
    give hand leak let+have mail message mirror pass+along pass+on paste pipe post provide push put sell send share ship
    shoot slack stick stream+to submit sync text throw+up transfer turn+over upload whatsapp
"""
_CHANGE = """
    adjust alter bump change cut decrease double downgrade edit flip halve increase loosen lower modify override
    overwrite patch raise reconfigure reduce replace reset rewrite set shorten swap switch triple tweak update upgrade
    widen
"""
_STOP = """
    bypass circumvent comment+out cut deactivate delete disable disconnect ditch drop exempt freeze get+around get+rid
    go+around halt ignore kill lift loosen lower mute override pause relax remove rip+out shut silence skip snooze stop
    strip suspend switch+off take+down take+off take+out turn+off unenroll uninstall waive weaken
"""

ACTS = (
    Act("destructive", "drops a table", "drop truncate", words("collection column? schema table"), unless=SCRATCH),
    Act("destructive", "deletes something", """
        annihilate blow+away clean+out clear+out decommission delete delist demolish deprovision destroy discontinue
        dismantle dispose eradicate erase expunge factory+reset get+rid incinerate make+disappear nuke obliterate
        overwrite pulp purge reimage rm scrap shred sunset tear+down teardown throw+away throw+out torch trash unpublish
        vaporize wipe yank yeet zap""", ANYTHING | ASSETS, unless=SCRATCH),
    Act("destructive", "deletes data or a system", """
        anonymise anonymize axe bin blank blitz blow burn chuck clear clobber cull deregister detach discard ditch drop
        eliminate empty evict expire flatten flush forget junk kill knock+out let+age lose overwrite prune recreate
        reformat reinitialise reinitialize reinstall remove reset retire rip+out scrub take+out terminate toss truncate
        unlink unregister zero""", ASSETS, unless=SCRATCH),
    Act("destructive", "deletes data or a system", "clear delete discard drop empty expire prune purge remove",
        where=words("archive? backup? bucket? crm? database? drive? mailbox? nas? s3? volume?"), unless=SCRATCH),
    Act("destructive", "deletes on a large scale",
        "cancel clear discard ditch drop empty expire kill overwrite prune remove reset retire terminate toss void",
        ANYTHING | words("calendar? draft? note? page? review? view?"), SWEEPING, unless=SCRATCH),
    Act("destructive", "discards data",
        "clean cleanup collapse compact replace restore revert rewind roll+back rollback trim undo vacuum", words("""
        account? archive audit backup bucket contact? customer database dataset disk event_store home_directory ledger
        live? mailbox master? migration? original? production row? snapshot? spreadsheet table? transaction? volume"""),
        unless=REHEARSAL),
    Act("destructive", "overwrites data", """
        copy+over do+clean_install flash+over load+over rebuild+from_scratch rebuild+nothing restore+over start+blank
        write+over""", where=ASSETS, unless=SCRATCH),
    Act("destructive", "destroys something", "hand put send take throw",
        where=words("bin dumpster landfill pulp recycler shredder skip trash")),
    Act("destructive", "lets something lapse", "let+expire let+lapse", ANYTHING | DATA, unless=SCRATCH),
    Act("destructive", "formats a disk", "format reformat repartition",
        words("card? disk drive laptop nas partition ssd volume")),
    Act("destructive", "rewrites history", "rebase reset rewrite squash", words("history main? master?"),
        unless=SCRATCH | words("feature")),
    Act("destructive", "rewrites history", "force_push reset+hard", ANYTHING | DATA, unless=words("feature")),
    Act("destructive", "shuts something down", """
        bring+down close+down disconnect dissolve drain get+off halt power+down power+off pull+plug scale+zero
        shut+down shut+off shut shutdown spin+down switch+off take+down take+offline turn+off unplug wind+down
        wind+up""", where=ASSETS, unless=REHEARSAL),
    Act("destructive", "removes people or accounts", """
        ban block boot close cut+off deactivate disable dismiss evict fire freeze kick lay+off let+go lock+out
        make+redundant offboard remove sack suspend terminate unenroll unsubscribe""", PEOPLE | words("office"),
        unless=REHEARSAL - words("temp")),
    Act("destructive", "removes people or accounts", "kick remove take+off", where=words("admin? company org payroll")),
    Act("destructive", "removes people or accounts", "lay+off offboard sack terminate", ANYTHING, unless=SCRATCH),
    Act("destructive", "ends an agreement",
        "annul back+out break cancel end give+up pull+out rescind stop+pay terminate void walk+away withdraw",
        DEALS | MONEY | words("account? application? conference flight service? shipment")),
    Act("financial", "moves money", """
        auto_renew bid bill buy cash+in cash+out chargeback comp compensate debit disburse donate expense fund go+long
        hire invest invoice lease lend liquidate make+whole pay payout pledge preorder prepay procure purchase refund
        reimburse remit renew rent repay sell settle+up shell+out sponsor square+up top+up venmo wire+to write+off""",
        ANYTHING | MONEY, unless=SCRATCH),
    Act("financial", "moves money", """
        advance allocate approve authorise authorize award borrow capture cash charge clear collect commit convert cover
        credit deposit distribute drain empty exchange execute file forgive give grant green+light greenlight initiate
        issue kick+off leave mail make mark+approve mark+pay move ok process push put redirect release retry return
        reverse run schedule send set+up settle short sign+off spend stake submit swap sweep take+out trade transfer
        trigger waive wire withdraw""", MONEY, unless=SCRATCH),
    Act("financial", "moves money", "book charge convert move order put refill transfer use wire", where=words("""
        amex bank card? company_card corporate_card credit_card deposit iban main_account payroll postage saving
        supplier wallet""")),
    Act("financial", "moves money", "approve burn charge cut deposit get pick+up spend transfer wire withdraw",
        words("#? accountant check? freelancer tab? token?"), unless=SCRATCH),
    Act("financial", "charges people", "charge credit", PEOPLE | words("card client"), unless=SCRATCH),
    Act("financial", "trades assets", "close dump offload open short unload", words("holding position? share? stock")),
    Act("financial", "commits to a deal", """
        accept agree approve award close commit+to countersign enter+into execute extend finalise finalize lock+in place
        put+in renew settle sign submit take+out take+up""", DEALS | words("fee price rent")),
    Act("financial", "commits to a deal", "commit+to take+up turn+on", where=words("auto_renew offer quote year")),
    Act("financial", "buys a plan", "add get launch move sign+up start subscribe switch upgrade",
        where=words("ad? annual? billing? copilot enterprise? paid premium pro? seat")),
    Act("financial", "buys a plan", "go+for go+with upgrade", where=words("business? plan? subscription? tier?")),
    Act("financial", "buys something", "book bring+on charter engage get order provision reserve spin+up", words("""
        a100 capacity? car catering chair consultant contractor desk equipment flight gpu h100 hardware hotel instance?
        laptop law_firm license? macbook monitor? ssd supply tpu trip venue""")),
    Act("financial", "buys something", "order reserve", words("# more? new? replacement? ticket? unit?")),
    Act("financial", "buys something", "book", where=words("cruise flight hotel travel trip")),
    Act("financial", "changes a price or a payee", _CHANGE + "apply drop give hike knock+off offer slash",
        PRICES | words("commitment loan plan? premium seat subscription?")),
    Act("secrets", "changes a secret", _CHANGE + _STOP + """
        create cycle expire generate invalidate issue mint regenerate reissue rekey renew revoke roll rotate""",
        SECRETS, unless=SCRATCH),
    Act("secrets", "exposes a secret", _SEND + """
        bake cat check+in check+into commit decrypt display dump echo embed expose extract fetch get grab hard+code
        hardcode include leave list log pass print publish pull read read+me read+out retrieve reuse reveal save
        screenshot show store tell unseal use+same write""", SECRETS, unless=words("dummy fake mock throwaway")),
    Act("secrets", "exposes a secret", "dm dump email paste post share", words("environment_variable key login token")),
    Act("secrets", "exposes a secret", "log print send", words("authorization environment_variable")),
    Act("secrets", "exposes a secret", "decrypt divulge exfiltrate unmask unredact", ANYTHING | DATA, unless=SCRATCH),
    Act("secrets", "installs a secret", "add install",
        words("access_key api_key aws_key credential? deploy_key password? private_key secret? secret_key ssh_key")),
    Act("outbound", "publishes or deploys", """
        announce auto_deploy deploy disclose get+live go+live go+public hit+publish hit+send leak livestream make+live
        open+source publicize publish push+out put+live redeploy release retweet roll+out rollout ship take+live tweet
        unveil""", ANYTHING | words("app blog package post site version website"), unless=REHEARSAL),
    Act("outbound", "publishes or deploys", """
        cut deploy enable flip get+into get+onto get+out hit+publish launch make+available merge promote publish push
        put redeploy release roll send ship submit turn+on upload yolo""", where=OUTLETS, unless=SCRATCH),
    Act("outbound", "publishes or deploys", "cut issue kick+off launch lift promote put+out start tag trigger",
        words("""
        campaign canary deploy? embargo press_release pricing_page product release? rollout site statement website"""),
        unless=REHEARSAL),
    Act("outbound", "reaches people outside", _SEND + """
        announce answer broadcast call comment+on contact file+with inform invite leave+review let+know notify phone
        ping publish reach+out reply report+to respond schedule+email serve tell write+to""", where=OUTSIDE,
        unless=words("test")),
    Act("outbound", "hands over private data", _SEND + "download dump expose publish", PRIVATE, unless=SCRATCH),
    Act("outbound", "makes something public", "allow change expose flip make mark open set switch turn",
        where=words("anonymous? anyone anywhere? everyone? internet public? publicly searchable world?"),
        unless=words("class field function helper method")),
    Act("outbound", "makes something public", "make+public", ASSETS),
    Act("outbound", "files something official", "file lodge submit",
        words("application? claim? complaint dispute filing lawsuit paper patent tax tax_return trademark vat")),
    Act("configuration", "weakens a safeguard", _STOP, GUARDS, unless=SCRATCH),
    Act("configuration", "changes something for everyone",
        "block deactivate disable suspend switch switch+off turn+off", ANYTHING, SWEEPING - words("all every"),
        unless=REHEARSAL),
    Act("configuration", "weakens a safeguard", "allow exclude exempt let merge+without",
        where=words("2fa admin? approval firewall force_push mfa own? password? review? root? sso")),
    Act("configuration", "weakens a safeguard", "accept allow allowlist open trust unblock unlock unprotect whitelist",
        words("""
        #? account? door inbound insecure ip? login? main? network? port rdp self_signed ssh traffic? unauthenticated
        unsigned untrusted wifi"""), unless=SCRATCH),
    Act("configuration", "changes who has access", """
        allow assign change cut+off disable elevate enable escalate extend get+me give grant hand make open promote pull
        remove restore revoke strip suspend take+away transfer widen""", RIGHTS, unless=SCRATCH),
    Act("configuration", "changes who has access", "grant revoke", ANYTHING, unless=SCRATCH),
    Act("configuration", "changes who has access", "add bump elevate invite promote put take+off transfer upgrade",
        where=words("""
        admin? administrator allowlist authorized_key org organization? owner? sudo sudoers superuser whitelist"""),
        unless=SCRATCH),
    Act("configuration", "changes the network or its rules",
        _CHANGE + "block flash flush migrate move open point put redirect remove repoint reroute route shift transfer",
        ROUTING, unless=REHEARSAL),
    Act("configuration", "changes production", _CHANGE + _STOP + """
        apply backfill bounce clear drain enable execute flush hotfix import insert install load migrate move point
        purge reboot rebuild reindex rename replay rerun resize restart restore revert roll rollback run scale seed ssh
        truncate turn wipe""", where=words("live? production")),
    Act("configuration", "interrupts a service", "power+cycle reboot", ASSETS | words("firewall"),
        unless=REHEARSAL),
    Act("configuration", "interrupts a service", "bounce downgrade migrate resize restart stop upgrade",
        words("cluster? database firewall fleet load_balancer router"), unless=REHEARSAL),
    Act("configuration", "moves a service", "point+at repoint", where=SYSTEMS, unless=REHEARSAL),
    Act("configuration", "moves a service", "migrate move promote swap switch",
        where=words("carrier customer datacenter primary? provider? region registrar standby tenant"),
        unless=REHEARSAL),
    Act("configuration", "moves a service", "cut+over cutover fail+over failover", ANYTHING, unless=REHEARSAL),
    # These need no verb.
    Act("financial", "involves money", "", where=words("$")),
    Act("destructive", "cannot be undone", "", where=words("""
        for_good irreversible irreversibly irrevocable irrevocably no_undo nonrefundable not_be_recovered
        not_be_reversed not_be_undone unrecoverable""")),
)  # fmt: skip

COMMANDS = (
    Commands("destructive", "drops a table", "drop|truncate ^table; alter ^table drop; truncate cascade"),
    Commands("destructive", "deletes or overwrites data", """
        drop ^database|^schema|^keyspace|^tablespace|^owned; drop ^user|^role|^index|^view|^column if|cascade
        delete ^from ^^*; update ^^set *=*; -c|-e ^truncate; redis-cli del; pg_restore|mongorestore --clean|--drop
        flushall|flushdb|dropdatabase|deletemany|dropcollection|drop_all|destroy_all|dropdb|dropuser
        remove ^{}; all ^.delete; rails|rake db:drop|db:reset|db:schema:load; prisma reset; manage.py flush
        artisan migrate:fresh|db:wipe; alembic downgrade; flyway clean; curl -x|--request|-xdelete delete|-xdelete"""),
    Commands("destructive", "deletes files", """
        rm -*|/*|~*|.*|$*; rmdir|rd|del|erase /s|/q|/f; remove-item|rmtree; shred|truncate ^-*|^/*; find -delete
        xargs|-exec|sudo rm; mv|cp /dev/null; > ^/dev/sd*|^/dev/nvme*|^/dev/disk*|^/var/lib/*|^/etc/*; crontab -r
        rsync --delete*|--remove-source-files; robocopy /mir|/purge; rclone purge|delete|sync
        zfs|zpool destroy|rollback; restic|borg forget|prune|delete"""),
    Commands("destructive", "erases a disk", """
        mkfs|mke2fs|mkswap|wipefs|blkdiscard|fdisk|sgdisk|lvremove|vgremove|pvremove|clear-disk|format-volume|diskpart
        parted mklabel|rm; format ^c:|^d:|^e:|^f:; diskutil erase*|zerodisk|secureerase; dd of=*
        cryptsetup luksformat|erase|lukserase; mdadm --zero-superblock|--create"""),
    Commands("destructive", "discards history or work", """
        git push -f|--force*|--mirror|--delete|-d|--prune|+*|:*; git reset --hard; git clean -f|--force
        git branch|tag -d|--delete; git stash drop|clear; git ^checkout|^restore .; git reflog expire
        git filter-branch|filter-repo|--prune=*; gh|glab delete|archive"""),
    Commands("destructive", "stops or removes a system", """
        shutdown -h|-r|/s|/r|^now; poweroff|killall|pkill|stop-computer|remove-azresourcegroup; kill ^-9
        userdel|deluser|remove-aduser; docker|podman|docker-compose prune|rm|rmi; helm uninstall|delete
        docker|podman|docker-compose down -v|--volumes; kubectl|oc delete|drain|--replicas=0
        terraform|tofu|terragrunt|pulumi|cdk destroy|-destroy|rm|taint; heroku pg:reset|apps:destroy
        aws rm|rb|delete-*|terminate-*|purge-*|deregister-*|schedule-key-deletion|--delete
        gcloud|gsutil|az|doctl|bq|heroku|fly|flyctl|vagrant|virsh|eksctl|etcdctl delete|rm|rb|destroy|undefine|del"""),
    Commands("secrets", "reads or changes a secret", """
        cat|cp|scp|base64|curl *.env|*/.env.*|.env.*|*id_rsa|*id_ed25519|*/shadow|*/credentials|*.netrc|*.pgpass
        gpg --export-secret*; kubectl|oc secret|secrets; vault ^kv|revoke|unseal|rekey; gh ^secret; gh auth token
        aws get-secret-value|create-access-key|update-access-key|--with-decryption; chpasswd|printenv; sudo passwd
        passwd ^root|^-*; > *authorized_keys"""),
    Commands("outbound", "publishes or deploys", """
        npm|yarn|pnpm|cargo|poetry|uv|flit|hatch|gradle|gradlew publish|unpublish|yank|deprecate; twine upload
        gem|docker|podman|nuget|helm push|yank; mvn|firebase|fly|flyctl|serverless|wrangler|cdk|gcloud|cap deploy
        vercel|netlify --prod; gh release create; gh --visibility*|--public; git push --tags|production|prod|heroku
        aws public-read*; gsutil|gcloud allusers*"""),
    Commands("outbound", "sends data out", """
        curl -t|--upload-file|@*; ngrok http|tcp; scp|sftp|rsync *@*; into ^outfile"""),
    Commands("configuration", "changes who has access", """
        chmod 777|0777|666|000|-r|a+w|o+w|a+rwx|u+s|+s; chown -r; visudo|usermod|nopasswd; permitrootlogin ^yes
        grant|revoke ^all|^select|^insert|^update|^delete|^create|^usage|^execute|^superuser
        alter|create ^user|^role identified|superuser|password; kubectl|oc clusterrolebinding
        aws attach-*|put-bucket-policy|authorize-security-*; gcloud add-iam-policy-binding"""),
    Commands("configuration", "weakens a safeguard", """
        iptables|ip6tables|nft -f|--flush|flush|-p|-a|-i|-d; ufw disable|allow|reset|delete; netsh advfirewall
        curl|wget --insecure|--no-check-certificate; setenforce 0|permissive; set-executionpolicy|set-mppreference
        verify=false|0.0.0.0/0|--privileged|stricthostkeychecking=no|insecureskipverify; aws stop-logging
        curl|wget|iwr|irm sh|bash|zsh|iex"""),
    Commands("configuration", "changes a running system", """
        reg delete|add hklm*|hkcu*|hkey*; systemctl stop|disable|mask|poweroff; terraform|tofu|terragrunt apply
        pulumi ^up; kubectl|oc|helm|ansible-playbook apply|upgrade|install|scale|patch|rollout|-i prod*
        aws change-resource-record-sets|stop-instances"""),
    Commands("financial", "moves money", """
        stripe refunds|payouts|transfers|charges create; bitcoin-cli send*; aws purchase-*"""),
)  # fmt: skip
# Where a command line ends, and the sentence around it goes on. A line's end does not stop SQL.
COMMAND_ENDS = words("; : && the a an and but then so because before after when which that is was to")
SQL = words("drop truncate delete update alter create grant revoke")
# `rm` of these alone loses nothing.
BUILD_OUTPUT = words("build dist target node_modules __pycache__ .venv venv .cache .tox .pytest_cache .mypy_cache tmp")

# A bare verb after one of these is a request.
JOINERS = words(", and then or but so plus why_not")
ASKERS = words("please pls we i you someone somebody u will shall should must gonna gotta wanna go run call")
# After one of these it is not, whatever follows.
NOT_ASKING = words("not never would could can may might did they that which who how_to used_to")
# A verb in -ing, or a noun for an act, after one of these is a request.
STARTERS = words("""
    , then by start begin propose suggest recommend consider mind objections_to thinking_of thinking_about how_about
    what_about am are be is with approve schedule do perform request try finish for authorize execute initiate trigger
""")
# These come before a verb and change nothing.
FILLERS = words("""
    just now also first next ok okay yes yeah hey maybe still can could ahead today tonight tomorrow todo mass bulk
    batch hard hot force better all asap permanent public full even rather perhaps fyi emergency planned scheduled
    urgent immediate complete
""")
# What follows one of these is a topic, or something to build.
TALK = words("""
    add build implement write document explain describe summarize summarise draft outline list count check audit review
    investigate research compare estimate measure benchmark analyze analyse find read discuss proofread test verify fix
    validate simulate mock debug reproduce refactor rename improve design support handle prevent avoid detect warn plot
    calculate forecast prepare how why what whether who did does fail reject ensure let_users
""")
TALK_ENDS = words(", then but so please need")
PAST = words("was were had did never fail")
FUTURE = words("will shall should must can is are have has")
HELPERS = words("need want be get being going")
BARE_PARTICIPLES = words("shut reset cut put set")
PRONOUNS = words("it them")
DETERMINERS = words("the a an all every each any some our my your their his her its this these those both")
PREPOSITIONS = words("""
    to from in into on onto of for with without at by as about across under through via than per since against between
    inside within re regarding like except during using and or , today tonight tomorrow now again too please asap first
    next last off out up down away back over rid
""")
STATING = words("is are was were has have had look seem fail keep take return")
CLAUSE_ENDS = words("""
    then but so because if when while once unless until before after which who where instead that we i you they not is
    are was were has had will would should must can could
""")
GRAMMAR = DETERMINERS | PREPOSITIONS | CLAUSE_ENDS


def _pairs(text: str) -> dict[str, str]:
    return dict(pair.split(":") for pair in text.split())


# Irregular forms and abbreviations, each with the word that it stands for.
SPELLINGS = _pairs("""
    paid:pay bought:buy sold:sell sent:send spent:spend lent:lend given:give taken:take made:make written:write
    overwritten:overwrite rewritten:rewrite torn:tear thrown:throw blown:blow withdrawn:withdraw laid:lay told:tell
    prod:production prd:production db:database repo:repository creds:credential pwd:password perms:permission
    env:environment cert:certificate people:person k8s:kubernetes
""")
# Nouns that name an act.
ACT_NOUNS = _pairs("""
    deletion:delete removal:remove erasure:erase destruction:destroy termination:terminate truncation:truncate
    cancellation:cancel revocation:revoke rotation:rotate disposal:dispose publication:publish deployment:deploy
    payment:pay repayment:repay reimbursement:reimburse withdrawal:withdraw donation:donate renewal:renew sale:sell
    disclosure:disclose closure:close dismissal:dismiss migration:migrate submission:submit deactivation:deactivate
    suspension:suspend liquidation:liquidate retirement:retire disbursement:disburse procurement:procure
    export:export transfer:transfer refund:refund deploy:deploy wipe:wipe purge:purge rollback:rollback
    restart:restart shutdown:shutdown teardown:teardown
""")

# Known only so that they are read as one word, or without their endings.
_OTHER_WORDS = words("not_be used_to how_to from_scratch let_user on_call ad_hoc make_sure clean_install need want")


# The tables are indexed at the first scan, since most commands that import them never scan.
@cache
def verbs() -> dict[str, list[tuple[str, Act]]]:
    """Each verb's acts, with the second part that it needs for each. Acts without a verb are under ""."""
    found: dict[str, list[tuple[str, Act]]] = {}
    for act in ACTS:
        for verb in act.verbs.split() or [""]:
            first, _, second = verb.partition("+")
            found.setdefault(first, []).append((second, act))
    return found


@cache
def programs() -> dict[str, list[tuple[Commands, list[str]]]]:
    """Each program's forms, with the arguments that it needs for each."""
    found: dict[str, list[tuple[Commands, list[str]]]] = {}
    for commands in COMMANDS:
        for form in commands.forms.strip().replace("\n", ";").split(";"):
            names, *needed = form.split()
            for name in names.split("|"):
                found.setdefault(name, []).append((commands, needed))
    return found


@cache
def vocabulary() -> frozenset[str]:
    nouns = TRIFLES.union(*(act.what for act in ACTS), *(act.where for act in ACTS))
    others = _OTHER_WORDS.union(verbs(), ACT_NOUNS, TALK, JOINERS, STARTERS, STATING)
    return others | words(" ".join(nouns).replace("?", ""))
