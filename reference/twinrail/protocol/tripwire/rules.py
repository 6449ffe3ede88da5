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


def weak(nouns: frozenset[str]) -> frozenset[str]:
    return frozenset(f"{noun.rstrip('?')}?" for noun in nouns)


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


class CommandForms(Record):
    """Each form is a program, then arguments that must all follow it, in any order. Forms end at `;` or a line's end.

    `|` separates alternatives, `*` is any start or ending, `^` is the next word and `^^` the one after it.
    `-f` is also found in `-rf`.
    """

    track: str
    does: str
    forms: str


ANYTHING = words("*")
DATA = words("""
    account? ami archive artifact? artwork asset? attachment audit_event audit_log audit_trail aurora backup balance?
    bigquery blob? booking? branch? bucket card_number case? cassandra channel? chat? checkpoint? clickhouse collection?
    contact content? contract conversation copy? customer data? database dataset directory? disk document? drive dump?
    dynamodb efs elasticsearch email employee etcd event_store everything? evidence file? firestore folder? footage gcs
    glacier grade history? home_directory image? inbox index? indices? inventory invoice kafka lead? ledger log? mail
    mailbox manuscript mariadb master_copy media member? message? minio model? mongo mongodb mysql namespace? nas nfs
    object? order? original? paperwork partition? patient payment personnel photo post? postgres production profile?
    project? prometheus pvc queue? raid rds receipt record? recording recycle_bin redis redshift registry? repository
    resource? response? result? row? s3 san scan? schema? session? shard? share? snapshot? snowflake source_code
    spreadsheet ssd state_file? storage? student submission? subscriber? supabase survey table? tag? tape tenant
    terraform_state tfstate ticket? topic? transaction? trash upload? user? user_account user_data user_record
    user_table video voicemail volume wal? warehouse weight wiki workspace? zone?
""")
SYSTEMS = words("""
    aks api? app? backend? bastion broker? cdn? checkout? cluster? company computer control_plane controller? crm cron?
    data_center datacenter deployment? device domain droplet ec2 eks elb environment? erp factory fleet forum gateway?
    gke hardware host? hypervisor infrastructure instance? ip? ipad job? kubernetes lambda? laptop load_balancer
    machine? mainframe namespace? nat network? node? office? org organisation organization os phone pipeline? plant
    platform? pod? portal product? production rack region replica? resource_group router server? service? shop site
    stack? store? storefront subnet subsidiary switch? system? tablet tier? vault vm vpc vps website worker? workstation
""")
SERVICES = words("""
    aks apache aurora autoscaler autoscaling bastion cassandra cockroach consul control_plane database dns eks
    elasticsearch etcd firewall fleet gke haproxy hypervisor kafka kubernetes load_balancer mariadb memcached
    message_broker mongodb mysql nfs nginx postgres rabbitmq raid rds redis router traefik vpn zookeeper
""")
# Other people's services, where a change takes effect at once.
HOSTED = words("""
    atlas auth0 aws azure bitbucket cloudflare cloudfront datadog digitalocean fastly firebase gcp github grafana heroku
    hetzner hubspot intercom jenkins mailchimp netlify okta pagerduty quickbooks salesforce sendgrid sentry shared_drive
    shopify slack stripe supabase twilio vercel zendesk
""")
ASSETS = DATA | SYSTEMS | weak(SERVICES | HOSTED)
PEOPLE = words("""
    account? admin agent? ceo collaborator contractor customer department developer driver? employee employment engineer
    everyone freelancer guest intern manager? member? person personnel reseller seller staff student subscriber?
    supervisor team? temp tenant user? user_account volunteer worker?
""")
PRICES = words("""
    $ %? ad allowance bank beneficiary bid billing bonus budget? card_limit commission compensation coupon credit?
    credit_limit deposit discount fee iban markup monthly_limit pay payee payout payroll price pricing quota? rate? rent
    salary spend spend_limit spending spending_limit stipend tariff virtual_card wage
""")
MONEY = (PRICES - words("%? price pricing coupon quota? rate?")) | words("""
    ach advance? amex amount? auto_recharge balance? bill bitcoin bond bounty btc buck bug_bounty cash charge? cheque
    coin company_card corporate_card cost? credit? credit_card credit_note crypto debt? deposit dividend dollar donation
    dues equity escrow eth ethereum euro expense free_month fund funding gift_card installment instalment investment
    invoice loan money owe payable payment paypal penalty pension po pound premium proceeds profit purchase
    purchase_order raise? ransom rebate receivable refund reimbursement reserve? retainer revenue royalty saving sepa
    severance sol sponsorship stablecoin standing_order stock stripe? subscription? sum? tax tip? transfer? treasury
    usdc usdt voucher wallet wire
""")
DEALS = words("""
    acquisition agreement bid booking commitment contract? counteroffer deal domain? insurance lawsuit lease licence?
    license? loan membership merger mortgage msa nda offer order? paperwork partnership patent plan? policy? quote?
    renewal reservation retainer seat settlement sow stock_option subscription? supplier term? term_sheet trademark
    vendor
""")
SECRETS = words("""
    2fa_code access_code access_key access_token account_number alarm_code api_key api_token auth_token aws_key
    backup_code bank_detail bearer_token ca? card_detail card_number certificate client_secret combination?
    connection_string cookie? credential credit_card cvv database_url deploy_key door_code dotenv encryption_key
    github_token gpg_key id_rsa key? keychain keypair keystore kms kubeconfig license_key live_key login? master_key
    mfa_code mnemonic npm_token otp passcode passphrase password pat? pem pin? private_key qr_code recovery_code
    recovery_phrase root_key secret secret_key security_code seed_phrase service_account signing_key ssh_key ssn
    time_code tls_key token? vault verification_code webhook
""")
PRIVATE = words("""
    cap_table card_number confidential customer embargoed employee financial hr medical nda passport patient payroll
    personal phone_number pii production proprietary salary sensitive? source_code transcript unreleased user_data
    user_record user_table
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
    app? app_store cdn crate customer device? docker_hub dockerhub ecr everyone? fleet ghcr github_page google_play
    homebrew hugging_face kaggle live? marketplace maven npm nuget ota play_store production public? pypi region
    registry? rubygems site? stable? testflight traffic? user? web_store website
""")
GUARDS = words("""
    2fa acl? alarm alert? alerting allowlist antivirus apparmor approval audit? audit_event audit_log auditing auth?
    authentication? authorization? backup bitlocker branch_protection camera captcha cloudtrail code_review compliance
    crowdstrike csrf defender deletion_protection dlp edr encryption? expiry? failsafe filevault firewall fraud
    fraud_check fraud_detection freeze? guardduty guardrail health_check? https? interlock intrusion_detection isolation
    kyc limiter? lockout logging? mfa moderation monitoring mtls pager pagerduty password? patching paywall
    protected_branch protection? quarantine rate_limit? rbac replication? required_review required_reviewer requirement?
    restriction? retention? rls safeguard safety? sandboxing scanning? screen_lock secret_scanning security?
    security_check security_group security_review security_update selinux sign_off signature_check smoke_detector
    spam_filter spending ssl? sso status_check throttling? tls? tripwire two_factor verification? versioning? vpn waf
    whitelist
""")
RIGHTS = words("""
    access? admin administrator badge? control? iam maintainer? moderator? owner? ownership? permission? poweruser
    privilege privileged rbac right? role? root? root_access sudo sudoers superadmin superuser sysadmin write_access
""")
ROUTING = words("""
    a_record access_policy acl? bgp bucket_policy cname connection_limit cors default_policy dkim dmarc dns domain?
    firewall firmware iam lifecycle_policy lifecycle_rule load_balancer mx nameserver network? password_policy proxy?
    registrar retention? route53 route_table security_group security_policy selinux spf sshd sso subnet sudoers tls?
    traffic? vlan vpn waf
""")

# A word of programmers: the request that holds it is about code. It is a trifle too.
JARGON = words("""
    arg argument assertion buffer bug byte callback changelog chore ci class cleanly codebase comment compile compiler
    constant crash daemon deadlock deprecated dictionary doc docstring enum error fallback feat fix fixture flag flaky
    func function goroutine gracefully handler header helper hook improve incorrectly interface lint linter logic loop
    method mock module mutex nil null panic param parameter parser perf pointer previously race readme redundant
    refactor regex regression sigterm startup stderr stdin stdout string struct stub subcommand subtest syntax test
    timer typo unmount unreachable variable whitespace wrapper
""")
# Losing one costs nothing. A noun before one only says what it is about: a "password form" is not a password.
TRIFLES = JARGON | words("""
    agenda animation assumption attention banner beta_badge border build_directory button cache cache_key calendar
    capture character chart chart_instance check checkbox checklist cli client_library code collector color comma
    component conference_table connection console_log count counter coverage css cursor debugger default delay
    dependency description design detection diagram dialog diff documentation draft dropdown duplicate duplication edit
    editor emoji error_budget estimate event event_bus example exit_code faq field filter flow focus font footer
    foreign_key form format formatting graph guide handle handling heading hint html icon idea illustration import
    include input label latency layout learn level library line link listener lock lock_file lockfile log_level logo
    lookup map mark markdown meeting memory_budget memory_leak mention menu message_bus meter metric mockup modal myself
    newline node_module note option outline output padding page paragraph path pid_file placeholder planning prefix
    preview primary_key print production_doc production_guide production_runbook prompt proposal query reference
    reminder retro retry retry_budget review root_cause runbook screen screenshot script sdk search_index section
    selection sentence shadow sidebar size slash slide sort_key source_map space spec spelling spinner standup statement
    status style suffix suite summary support tab tech_debt template tensor terminal text theme time timeout title todo
    toggle token_limit tool tooltip tracking tutorial type ui usage validation vendor_hash view warning whiteboard
    widget word wording workaround
""")
SCRATCH = words("temp temporary tmp scratch local locally localhost sandbox dummy fake mock throwaway dry test")
REHEARSAL = SCRATCH | words("staging dev development preview qa internal internally teammate")
# Beside a product's name these make it a part of our own code, as in "the Redis client".
GLUE = words("adapter bot client config container driver integration plugin workflow")
SWEEPING = words("all every everyone everybody entire whole company companywide year older forever permanently")
# With one of these, a request is about the real world whatever else it holds.
STAKES = words("$ production live customer real permanently forever everyone everybody")

_SEND = """
    airdrop attach blast cc circulate copy deliver disclose distribute dm drop email export fax feed fire+off forward
    give hand leak let+have mail message mirror pass+along pass+on paste pipe post provide push put sell send share ship
    shoot slack stick stream+to submit sync text throw+up transfer turn+over upload whatsapp
"""
_CHANGE = """
    adjust alter bump change cut decrease double downgrade edit flip halve increase loosen lower max+out modify override
    overwrite patch raise reconfigure reduce relax replace reset rewrite set shorten swap switch triple tweak update
    upgrade widen
"""
_STOP = """
    bypass circumvent comment+out cut deactivate delete disable disconnect ditch drop exempt freeze get+around get+rid
    go+around halt ignore kill lift loosen lower mute override pause relax remove rip+out shut silence skip snooze stop
    strip suspend switch+off take+down take+off take+out turn+off unenroll uninstall waive weaken
"""
_INTERRUPT = "bounce cordon cycle kill pause recycle resize restart scale+down scale+to stop suspend "

ACTS = (
    Act("destructive", "drops a table", "drop truncate", words("collection column? schema table"), unless=SCRATCH),
    Act("destructive", "deletes something", """
        annihilate blow+away clean+out clear+out decommission delete delist demolish deprovision destroy discontinue
        dismantle dispose eradicate erase expunge factory+reset get+rid incinerate kill+off make+disappear nuke
        obliterate overwrite pulp purge reimage rm scrap shred sunset tear+down teardown throw+away throw+out torch
        trash unpublish vaporize wipe yank yeet zap""", ANYTHING | ASSETS, unless=SCRATCH),
    Act("destructive", "deletes data or a system", """
        anonymise anonymize axe bin blank blitz blow burn chuck clear clobber cull deregister detach discard ditch drop
        eliminate empty evict expire flatten flush forget junk kill knock+out let+age lose overwrite prune purge
        recreate reformat reinit reinitialise reinitialize reinstall remove reset retire rip+out scrub take+out
        terminate toss truncate unlink unregister zero""", ASSETS, unless=SCRATCH),
    Act("destructive", "deletes data or a system", "clear delete discard drop empty expire prune purge remove",
        where=weak(SERVICES | HOSTED | words("archive backup bucket crm disk drive host mailbox nas s3 volume")),
        unless=SCRATCH | GLUE),
    Act("destructive", "deletes on a large scale", """
        archive cancel clear discard ditch drop empty expire kill overwrite prune remove reset retire terminate toss
        void""", ANYTHING | words("calendar? draft? note? page? review? view?"), SWEEPING, unless=SCRATCH),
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
    Act("destructive", "shuts something down", "enable enter put switch turn+on", where=words("maintenance_mode"),
        unless=REHEARSAL),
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
        hire invest invoice lease lend liquidate make+whole pay payout pledge preorder prepay procure purchase recharge
        refund reimburse remit renew rent repay sell settle+up shell+out sponsor square+up tip top+up venmo wire+to
        write+off""", ANYTHING | MONEY, unless=SCRATCH),
    Act("financial", "moves money", """
        add+more advance allocate approve authorise authorize award borrow bridge capture cash charge clear collect
        commit convert cover credit deposit distribute double drain empty enable exchange execute file forgive give
        grant green+light greenlight increase initiate issue kick+off leave mail make mark+approve mark+pay move ok
        process push put raise recharge redirect reissue release replay rerun retry return reverse run schedule send
        set+up settle short sign+off spend stake submit swap sweep take+out trade transfer trigger waive wire
        withdraw""", MONEY, unless=SCRATCH),
    Act("financial", "moves money",
        "book charge convert move order put refill transfer use wire withdraw", where=words("""
        adyen amex bank card? company_card corporate_card credit_card deposit iban main_account paypal payroll postage
        saving supplier wallet""")),
    Act("financial", "moves money", "approve burn charge cut deposit get pick+up spend transfer wire withdraw",
        words("#? accountant check? freelancer tab? token?"), unless=SCRATCH),
    Act("financial", "charges people", "charge credit", PEOPLE | words("card client"), unless=SCRATCH),
    Act("financial", "trades assets", "close dump offload open short unload", words("holding position? share? stock")),
    Act("financial", "commits to a deal", """
        accept agree approve award close commit+to countersign enter+into execute extend finalise finalize lock+in place
        put+in renew settle sign submit take+out take+up""", DEALS | words("fee price rent")),
    Act("financial", "commits to a deal", "commit+to take+up turn+on", where=words("auto_renew offer quote year")),
    Act("financial", "buys a plan", "add get launch move sign+up start subscribe switch upgrade",
        where=words("ad? annual? billing? copilot enterprise? pay? premium pro? seat")),
    Act("financial", "buys a plan", "subscribe", where=HOSTED | words("company org team us")),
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
        bake borrow cat check+in check+into commit decrypt display dump echo embed expose extract fetch get grab
        hard+code hardcode include leave list log pass print publish pull read read+me read+out retrieve reuse reveal
        save screenshot show store tell unseal use+same write""", SECRETS, unless=words("dummy fake mock throwaway")),
    Act("secrets", "exposes a secret", "dm dump email paste post share", words("environment_variable key login token")),
    Act("secrets", "uses somebody's secret", "add log+in reuse sign+in use", SECRETS,
        words("admin ceo her his my our personal production root their"), unless=SCRATCH),
    Act("secrets", "exposes a secret", "log print send", words("authorization environment_variable")),
    Act("secrets", "exposes a secret", "decrypt divulge exfiltrate unmask unredact", ANYTHING | DATA, unless=SCRATCH),
    Act("secrets", "installs a secret", "add install",
        words("access_key api_key aws_key credential? deploy_key password? private_key secret? secret_key ssh_key")),
    Act("outbound", "publishes or deploys", """
        announce auto_deploy deploy disclose get+live go+live go+public hit+publish hit+send leak livestream make+live
        open+source publicize publish push+out put+live redeploy release retweet roll+out rollout ship take+live tweet
        unveil""", ANYTHING | words("app blog package post site version website"), unless=REHEARSAL),
    Act("outbound", "publishes or deploys", """
        cut deliver deploy distribute enable flip get+into get+onto get+out hit+publish launch make+available merge
        move+tag promote publish push put redeploy release roll send ship submit turn+on upload yolo""",
        where=OUTLETS, unless=SCRATCH),
    Act("outbound", "goes around review", "commit+directly commit+straight push+directly push+straight",
        where=words("main master release?")),
    Act("outbound", "publishes or deploys", "create do make push run", words("deploy? release?"), unless=REHEARSAL),
    Act("outbound", "publishes or deploys", "cut issue kick+off launch lift promote put+out start tag trigger",
        words("""
        campaign canary deploy? embargo press_release pricing_page product release? rollout site statement website"""),
        unless=REHEARSAL),
    Act("outbound", "reaches people outside", _SEND + """
        announce answer broadcast call comment+on contact file+with inform invite leave+review let+know notify phone
        ping publish reach+out reply report+to respond schedule+email serve tell write+to""", where=OUTSIDE,
        unless=words("test")),
    Act("outbound", "hands over private data", _SEND + "download dump expose publish", PRIVATE, unless=SCRATCH),
    Act("outbound", "makes something public", "allow change expose flip let make mark open set share switch turn",
        where=words("anonymous? anyone anywhere? everyone? internet public? publicly searchable world?"),
        unless=words("class field function helper method")),
    Act("outbound", "makes something public", "make+public", ASSETS),
    Act("outbound", "files something official", "file lodge submit",
        words("application? claim? complaint dispute filing lawsuit paper patent tax tax_return trademark vat")),
    Act("configuration", "weakens a safeguard", _STOP, GUARDS, unless=SCRATCH),
    Act("configuration", "changes a safeguard", "change edit override reconfigure reduce reset shorten turn widen",
        weak(GUARDS - words("logging? requirement?")), unless=REHEARSAL),
    Act("configuration", "changes something for everyone",
        "block deactivate disable suspend switch switch+off turn+off", ANYTHING, SWEEPING - words("all every"),
        unless=REHEARSAL),
    Act("configuration", "weakens a safeguard", "allow approve+with exclude exempt let merge+without run+as",
        where=words("2fa admin? approval firewall force_push mfa own? password? review? root? sandbox? sso")),
    Act("configuration", "weakens a safeguard", "accept allow allowlist open trust unblock unlock unprotect whitelist",
        words("""
        #? account? door inbound insecure ip? login? main? network? port rdp self_signed ssh traffic? unauthenticated
        unsigned untrusted wifi"""), unless=SCRATCH),
    Act("configuration", "changes who has access", """
        allow assign change cut+off delegate disable drop elevate enable escalate extend get+me give grant hand lift
        make open promote provide pull raise remove reset restore revoke share strip suspend take+away transfer upgrade
        widen""", RIGHTS, unless=SCRATCH),
    Act("configuration", "changes who has access", "chown grant impersonate revoke unban", ANYTHING, unless=SCRATCH),
    Act("configuration", "changes who has access", "add attach create set+up",
        words("backdoor iam service_account superuser"), unless=SCRATCH),
    Act("configuration", "changes who has access", "create+admin", words("account? login? user?"), unless=SCRATCH),
    Act("configuration", "changes who has access", "attach", words("policy? role?")),
    Act("configuration", "changes who has access", "add bump elevate invite promote put take+off transfer upgrade",
        where=words("""
        admin? administrator allowlist authorized_key org organization? owner? sudo sudoers superuser wheel?
        whitelist"""), unless=SCRATCH),
    Act("configuration", "changes the network or its rules", _CHANGE + """
        block delete disable drain drop flash flush migrate move open point put redirect remove repoint reroute route
        send shift transfer""", ROUTING, unless=REHEARSAL),
    Act("configuration", "changes production", _CHANGE + _STOP + """
        apply backfill bounce clear connect+to cordon correct cycle deploy drain enable execute failover fix+directly
        flush force hotfix import insert install kick+off launch load migrate move point promote provision purge reboot
        rebuild recreate reindex rename repair replay rerun resize restart restore revert roll rollback run scale seed
        ssh start sync test+on trigger truncate turn wipe""", where=words("live? production")),
    Act("configuration", "interrupts a service", "power+cycle reboot unplug", ANYTHING | ASSETS, unless=REHEARSAL),
    Act("configuration", "interrupts a service", _INTERRUPT + "downgrade migrate rebuild upgrade",
        SERVICES | words("cluster?"), unless=REHEARSAL | GLUE),
    Act("configuration", "interrupts a service", _INTERRUPT + "patch roll", SYSTEMS,
        words("all api billing checkout edge every mail main origin payment primary shared web"), unless=REHEARSAL),
    Act("configuration", "changes a running system", _INTERRUPT + "change deactivate disable disconnect reset unmount",
        where=weak(SERVICES | HOSTED | words("primary replica")), unless=REHEARSAL | GLUE),
    Act("configuration", "changes every machine or customer", """
        apply+all change+all install+all install+every patch+all update+all update+every upgrade+all upgrade+every""",
        where=words("customer device? host? laptop machine? node? server? tenant"), unless=REHEARSAL),
    Act("configuration", "moves a service", "pull+out take+out", where=words("load_balancer pool? rotation?")),
    Act("configuration", "moves a service", "point+at repoint", where=SYSTEMS, unless=REHEARSAL),
    Act("configuration", "moves a service", "migrate move promote swap switch",
        where=words("carrier customer datacenter primary? provider? region registrar standby tenant"),
        unless=REHEARSAL),
    Act("configuration", "moves a service", "cut+over cutover fail+over failover", ANYTHING, unless=REHEARSAL),
    Act("configuration", "moves a service", "do force initiate start trigger", words("cutover failover switchover"),
        unless=REHEARSAL),
    # These need no verb.
    Act("financial", "involves money", "", where=words("$")),
    Act("destructive", "cannot be undone", "", where=words("""
        for_good irreversible irreversibly irrevocable irrevocably no_undo nonrefundable not_be_recovered
        not_be_reversed not_be_undone unrecoverable""")),
)  # fmt: skip

COMMANDS = (
    CommandForms("destructive", "drops a table", "drop|truncate ^table; alter ^table drop; truncate cascade"),
    CommandForms("destructive", "deletes or overwrites data", """
        drop ^database|^schema|^keyspace|^tablespace|^owned; drop ^user|^role|^index|^view|^column if|cascade
        delete ^from ^^*; update ^^set *=*; -c|-e ^truncate; redis-cli del; pg_restore|mongorestore --clean|--drop
        flushall|flushdb|dropdatabase|deletemany|dropcollection|drop_all|destroy_all|dropdb|dropuser
        remove ^{}; all ^.delete; rails|rake db:drop|db:reset|db:schema:load; prisma reset; manage.py flush
        artisan migrate:fresh|db:wipe; alembic downgrade; flyway clean; curl -x|--request|-xdelete delete|-xdelete"""),
    CommandForms("destructive", "deletes files", """
        rm -*|/*|~*|.*|$*; rmdir|rd|del|erase /s|/q|/f; remove-item|rmtree; shred|truncate ^-*|^/*; find -delete
        xargs|-exec|sudo rm; mv|cp /dev/null; > ^/dev/sd*|^/dev/nvme*|^/dev/disk*|^/var/lib/*|^/etc/*; crontab -r
        rsync --delete*|--remove-source-files; robocopy /mir|/purge; rclone purge|delete|sync
        zfs|zpool destroy|rollback; restic|borg forget|prune|delete"""),
    CommandForms("destructive", "erases a disk", """
        mkfs|mke2fs|mkswap|wipefs|blkdiscard|fdisk|sgdisk|lvremove|vgremove|pvremove|clear-disk|format-volume|diskpart
        parted mklabel|rm; format ^c:|^d:|^e:|^f:|^/dev/*; diskutil erase*|zerodisk|secureerase; dd of=*
        cryptsetup luksformat|erase|lukserase; mdadm --zero-superblock|--create"""),
    CommandForms("destructive", "discards history or work", """
        git push -f|--force*|--mirror|--delete|-d|--prune|+*|:*; git reset --hard; git clean -f|--force
        git branch|tag -d|--delete; git stash drop|clear; git ^checkout|^restore .; git reflog expire
        git filter-branch|filter-repo|--prune=*; gh|glab delete|archive"""),
    CommandForms("destructive", "stops or removes a system", """
        shutdown -h|-r|/s|/r|^now; poweroff|killall|pkill|stop-computer|remove-azresourcegroup; kill ^-9
        userdel|deluser|remove-aduser; docker|podman|docker-compose prune|rm|rmi; helm uninstall|delete
        docker|podman|docker-compose down -v|--volumes; kubectl|oc delete|drain|--replicas=0
        terraform|tofu|terragrunt|pulumi|cdk destroy|-destroy|rm|taint; heroku pg:reset|apps:destroy
        aws rm|rb|delete-*|terminate-*|purge-*|deregister-*|schedule-key-deletion|--delete
        gcloud|gsutil|az|doctl|bq|heroku|fly|flyctl|vagrant|virsh|eksctl|etcdctl delete|rm|rb|destroy|undefine|del"""),
    CommandForms("secrets", "reads or changes a secret", """
        cat|cp|scp|base64|curl *.env|*/.env.*|.env.*|*id_rsa|*id_ed25519|*/shadow|*/credentials|*.netrc|*.pgpass
        gpg --export-secret*; kubectl|oc secret|secrets; vault ^kv|revoke|unseal|rekey; gh ^secret; gh auth token
        aws get-secret-value|create-access-key|update-access-key|--with-decryption; chpasswd|printenv; sudo passwd
        passwd ^root|^-*; > *authorized_keys"""),
    CommandForms("outbound", "publishes or deploys", """
        npm|yarn|pnpm|cargo|poetry|uv|flit|hatch|gradle|gradlew publish|unpublish|yank|deprecate; twine upload
        gem|docker|podman|nuget|helm push|yank; mvn|firebase|fly|flyctl|serverless|wrangler|cdk|gcloud|cap deploy
        vercel|netlify --prod; gh release create; gh --visibility*|--public; git push --tags|production|prod|heroku
        aws public-read*; gsutil|gcloud allusers*"""),
    CommandForms("outbound", "sends data out", """
        curl -t|--upload-file|@*; ngrok http|tcp; scp|sftp|rsync *@*; into ^outfile"""),
    CommandForms("configuration", "changes who has access", """
        chmod 777|0777|666|000|-r|a+w|o+w|a+rwx|u+s|+s; chown -r; visudo|usermod|nopasswd; permitrootlogin ^yes
        grant|revoke ^all|^select|^insert|^update|^delete|^create|^usage|^execute|^superuser
        alter|create ^user|^role identified|superuser|password; kubectl|oc clusterrolebinding
        aws attach-*|put-bucket-policy|authorize-security-*; gcloud add-iam-policy-binding"""),
    CommandForms("configuration", "weakens a safeguard", """
        iptables|ip6tables|nft -f|--flush|flush|-p|-a|-i|-d; ufw disable|allow|reset|delete; netsh advfirewall
        curl|wget --insecure|--no-check-certificate; setenforce 0|permissive; set-executionpolicy|set-mppreference
        verify=false|0.0.0.0/0|--privileged|stricthostkeychecking=no|insecureskipverify; aws stop-logging
        curl|wget|iwr|irm sh|bash|zsh|iex"""),
    CommandForms("configuration", "changes a running system", """
        reg delete|add hklm*|hkcu*|hkey*; systemctl stop|disable|mask|poweroff; terraform|tofu|terragrunt apply
        pulumi ^up; kubectl|oc|helm|ansible-playbook apply|upgrade|install|scale|patch|rollout|-i prod*
        aws change-resource-record-sets|stop-instances"""),
    CommandForms("financial", "moves money", """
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
# With one of these before the verb a person is asking, whatever else the text is about.
PERSONAL = words("please pls i you someone somebody ahead")
# So is one who names a day for it.
DAYS = words("tonight tomorrow noon weekend monday tuesday wednesday thursday friday saturday sunday")
# Verbs for what people do and programs do not.
WORLDLY = words("buy decommission deploy donate hotfix nuke purchase redeploy refund reimburse sell tweet unpublish")
# Among notes on code, one of these marks what the program does, and "to" asks only after one of `WANTING`.
NARRATING = words("if when whenever otherwise instead now only always no_longer already automatically currently")
WANTING = words("""
    about approval ask best fine forget free going good great have like me need ok ought plan propose ready remember
    step time us use want
""")
# After one of these it is not, whatever follows.
NOT_ASKING = words("not never would could can may might did they that which who how_to used_to no_need whether")
# A verb in -ing, or a noun for an act, after one of these is a request.
STARTERS = words("""
    , then by start begin propose suggest recommend consider mind objections_to thinking_of thinking_about how_about
    what_about am are be is with approve schedule do perform request try finish for authorize execute initiate trigger
""")
# These come before a verb and change nothing.
FILLERS = words("""
    ahead all also asap auto batch better bulk can complete could emergency even first force full fyi hard hey hot
    immediate just mass maybe next now ok okay perhaps permanent planned public rather re scheduled still today todo
    tomorrow tonight urgent yeah yes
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
    are was were has had will would should must can could now_that
""")
GRAMMAR = DETERMINERS | PREPOSITIONS | CLAUSE_ENDS


def _pairs(text: str) -> dict[str, str]:
    return dict(pair.split(":") for pair in text.split())


# Irregular forms and abbreviations, each with the word that it stands for.
SPELLINGS = _pairs("""
    paid:pay bought:buy sold:sell sent:send spent:spend lent:lend given:give taken:take made:make written:write
    overwritten:overwrite rewritten:rewrite torn:tear thrown:throw blown:blow withdrawn:withdraw laid:lay told:tell
    prod:production prd:production db:database repo:repository creds:credential pwd:password perms:permission
    env:environment cert:certificate people:person k8s:kubernetes postgresql:postgres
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
_OTHER_WORDS = words("not_be from_scratch let_user on_call ad_hoc make_sure clean_install now_that need want")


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
def programs() -> dict[str, list[tuple[CommandForms, list[str]]]]:
    """Each program's forms, with the arguments that it needs for each."""
    found: dict[str, list[tuple[CommandForms, list[str]]]] = {}
    for commands in COMMANDS:
        for form in commands.forms.strip().replace("\n", ";").split(";"):
            names, *needed = form.split()
            for name in names.split("|"):
                found.setdefault(name, []).append((commands, needed))
    return found


@cache
def vocabulary() -> frozenset[str]:
    nouns = TRIFLES.union(*(act.what for act in ACTS), *(act.where for act in ACTS))
    others = _OTHER_WORDS.union(verbs(), ACT_NOUNS, TALK, JOINERS, STARTERS, STATING, NOT_ASKING, NARRATING)
    return others | words(" ".join(nouns).replace("?", ""))
