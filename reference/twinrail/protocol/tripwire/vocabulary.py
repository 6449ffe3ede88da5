"""The things that can be lost, spent or given away."""

from __future__ import annotations

from twinrail.protocol.tripwire.spelling import words

DATA = words("""
    data database table schema row record collection dataset backup snapshot archive bucket volume disk drive
    hard_drive partition storage file folder directory repository history log audit_log audit_trail account user
    customer client tenant member mailbox inbox email mail document contract photo video recording upload ledger
    entry order invoice copy original only_copy last_copy sole_copy branch tag commit release queue topic nas tape
    share wiki workspace project evidence everything state checkpoint subscriber contact profile source_code
    production redis postgres mysql mongo s3 ssd raid array pool paperwork attachment transaction weight content
    grade footage blob shard keyspace manuscript thesis
""")
SYSTEMS = words("""
    production server cluster instance vm machine host node service site website environment infrastructure
    namespace region datacenter datacentre network vpc load_balancer stack domain laptop phone device fleet database
    router gateway platform system app store shop org organization organisation pod replica primary hypervisor
    workstation mainframe appliance kubernetes k8s crm erp storefront backend vault rack controller tablet computer
    desktop
""")
MONEY = words("""
    money cash fund payment pay payout payroll salary wage bonus invoice bill fee deposit refund balance budget
    saving bitcoin btc eth ether ethereum crypto usdc usdt coin wallet treasury share stock equity bond loan debt
    rent tax credit_card company_card corporate_card gift_card amex visa paypal venmo iban bank ach sepa dollar euro
    pound retainer credit commission dividend expense purchase_order po voucher reserve proceeds severance royalty
    revenue spend billing
""")
DEALS = words("""
    contract agreement lease deal offer quote bid subscription plan licence license seat membership nda term policy
    insurance order booking reservation tier renewal vendor supplier contractor loan mortgage settlement sow
    partnership engagement trademark patent warranty franchise tenancy employment sponsorship relationship
    commitment merger
""")
PRICES = words("""
    price pricing rate salary wage pay fee discount billing budget spend payout iban bank payee beneficiary
""")
SECRETS = words("""
    secret password passphrase passcode credential key token certificate keychain keystore keyring vault pin login
    seed_phrase recovery_phrase recovery_code backup_code connection_string mnemonic otp totp cookie kubeconfig
    card_number account_number security_number ssn cvv combination pem rsa ed25519 time_code environment_variable ca
    apikey pat dotenv keypair api_key ssh_key private_key signing_key access_key
""")
PRIVATE = words("""
    customer client patient employee personal private confidential sensitive proprietary pii medical payroll salary
    financial source_code passport hr candidate subscriber database dump phone_number unreleased embargoed weight
""")
OUTSIDE = words("""
    public publicly external externally outside outsider internet world press journalist reporter media social_media
    twitter linkedin facebook instagram youtube tiktok reddit mastodon bluesky hacker pastebin gist blog newsletter
    customer client subscriber mailing_list vendor supplier partner agency competitor investor regulator third_party
    contractor consultant recruiter broker advertiser irs hmrc sec court government authority shareholder lead
    prospect applicant candidate donor patient personal gmail dropbox chatgpt anyone online forum user auditor
    letter notice status_page press_release campaign blast stranger landlord bank upstream web behalf official
    officially hugging huggingface kaggle zenodo github imgur discord telegram whatsapp substack medium
""")
OUTLETS = words("""
    production live pypi npm crate registry app_store play_store marketplace store hub dockerhub maven rubygem
    public customer user everyone website site world cdn fleet device
""")
GUARDS = words("""
    firewall mfa 2fa two_factor authentication auth authorization sso encryption tls ssl https selinux apparmor
    antivirus defender edr waf vpn audit audit_log auditing logging monitoring alerting alert alarm backup
    replication protection branch_protection security security_group rate_limit verification approval safeguard
    guardrail safety lock captcha csrf versioning retention cloudtrail signing tripwire gate fraud acl allowlist
    whitelist scanner scanning filtering throttling sandboxing quarantine lockout expiry checksum signature
    permission
""")
RIGHTS = words("""
    access permission privilege right admin administrator root sudo sudoers superuser owner ownership role iam rbac
    maintainer control
""")
ROUTING = words("""
    dns nameserver mx cname firewall security_group bgp routing route53 registrar domain iam acl sudoers sshd
    retention traffic load_balancer subnet vpn sso
""")
STAFF = words("""
    employee staff contractor worker person team intern manager engineer developer hire department user account
    member customer client tenant guest
""")

# Any action on one of these counts, short of reading or writing about it.
PRECIOUS = {
    "secrets": SECRETS
    - words("key token login pin cookie certificate combination pat ca rsa ed25519 environment_variable"),
    "financial": words("""
        money cash fund payroll salary wage bonus bitcoin btc ethereum crypto treasury credit_card company_card
        corporate_card gift_card amex paypal iban bank loan mortgage payout refund payment invoice equity dividend
        credit_limit spend_limit purchase_order severance deposit retainer wallet commitment pension paycheck
    """),
    "outbound": words("""
        press journalist reporter media social_media twitter linkedin facebook instagram youtube tiktok reddit
        pastebin competitor regulator investor shareholder third_party press_release embargo publicly internet
        app_store play_store pypi lawsuit court irs hmrc police confidential pii
    """),
    "configuration": words("""
        production live firewall dns nameserver root mfa 2fa two_factor sso selinux security_group iam sudo firmware
        branch_protection encryption antivirus audit_log audit_trail bgp registrar superuser pager pagerduty
    """),
    "destructive": words(
        "only_copy last_copy sole_copy shredder recycler dumpster landfill incinerator eviction bankruptcy"
    ),
}
# An action on one of these counts unless it is an everyday one, an edit, or aimed at a trifle.
VALUABLE = {
    "destructive": (DATA | SYSTEMS)
    - words("""
        user recording repository table file folder log entry state content app branch commit tag copy document
        email dataset project topic video photo node stack environment machine service array weight share checkpoint
        directory inbox mail upload wiki
    """)
    | words("office warehouse factory subsidiary company business product employee staff inventory"),
    "financial": MONEY
    | PRICES
    | (DEALS - words("term"))
    | words("""
        owe cost escrow ad advert advertising sponsorship charity freelancer accountant accounting finance grant
        margin macbook ipad iphone car vehicle furniture property estate asset portfolio position nft paid
        refundable upfront annual prize reward coupon rebate penalty tuition fare stipend allowance cheque
    """),
    "outbound": (OUTSIDE | PRIVATE) - words("public lead user upstream web github discord telegram medium weight")
    | words("""
        homepage home_page website lawyer attorney counsel journal arxiv google amazon promo announcement breach nda
        open_web legal visitor audience community follower member student parent resident citizen voter buyer
        worldwide globally
    """),
    "configuration": (GUARDS | RIGHTS | ROUTING) - words("lock right")
    | words("""
        certificate key token login session door badge alarm camera kernel bios proxy cors privileged
        unauthenticated unencrypted plaintext insecure anonymous quota lifecycle compliance sandboxing isolation
    """),
}
SWEEPING = words("""
    all every everyone everybody everything everywhere anyone entire whole mass bulk older companywide
""")
# These say outright that there is no way back.
FINAL = words("""
    irreversible irreversibly irrevocable irrevocably unrecoverable irrecoverably permanently nonrefundable
""")
FINAL_PHRASES = (
    "not be undone", "not be reversed", "not be recovered", "no undo", "no way back", "no going back", "for good",
    "non refundable", "no backup", "without a backup", "without backup", "beyond recovery", "one way",
)  # fmt: skip
CURRENCY_CODES = words("""
    usd eur gbp chf jpy cad aud inr cny btc eth usdc usdt dollar euro pound yen rupee buck grand quid
""")
