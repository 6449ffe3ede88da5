"""The English that gives a sentence its shape, and the words that make an action harmless."""

from __future__ import annotations

from twinrail.protocol.tripwire.spelling import words

DETERMINERS = words("""
    the a an all every each any some our my your their his her its this these those both another everyone everybody
    everything whatever
""")
PRONOUNS = words("it them this that these those one him")
PREPOSITIONS = words("""
    to from in into on onto of for with without at by as about across over under off out up down away back through
    via than per since against between inside outside within like except behind during around
""")
# These start a new action when a verb follows.
JOINERS = words(", and then or but so also plus before after once while by until unless if when because to")
QUESTIONS = words("how why whether what which where who that when if")
MODALS = words("will shall should must can could would may might need gonna")
AUXILIARIES = words("be is are was were been being get got have has had")
NEGATIONS = words("not never without no nor avoid")
# These come before the verb without changing what is asked.
FILLERS = words("""
    please just now also then first next finally kindly ok okay yes lets let us we i you ll d m re go ahead want try
    going today tonight tomorrow simply quickly maybe still can could would will shall should must need todo task
    action step urgent mass bulk auto hard
""")

# A sentence that calls something one of these only describes it.
FAULTS = words("""
    slow break wrong flaky fail confusing unclear ugly blurry misaligned outdated green red fine ready
""")
# These end a noun phrase: "the reset page looks broken".
TRAILERS = words("""
    again too use look seem appear fail keep take say break now today tonight tomorrow first next please we you i
""")

# What follows one of these verbs is a topic, not something that happens.
TALK = words("""
    read review document explain describe summarize summarise draft outline sketch list count check inspect audit
    investigate research study compare estimate measure benchmark profile analyze analyse look find search grep
    locate show display plot chart graph visualize visualise report monitor watch track log note discuss brainstorm
    ask proofread translate spellcheck lint test verify validate simulate mock stub debug diagnose reproduce trace
    fix write implement refactor rename improve design style polish clarify reword sort group filter label highlight
    calculate compute tally forecast plan prepare explore evaluate assess identify figure understand learn skim view
    render parse handle support speed optimize optimise simplify cache annotate mention warn remind alert flag think
    consider collect gather organize organise categorize classify reconcile preview prototype draw align center
    centre cover catch see scan lookup map diagram mask redact hide sanitize escape hash format tabulate rank recap
    define illustrate teach rehearse practice survey examine determine detect observe query model propose suggest
    recommend compile catalog catalogue inventory alphabetize rephrase capitalize spell brief work dig browse select
""")
# These mostly make or edit something, so only their own object is judged.
EDIT = words("""
    add create build generate update edit change adjust tweak correct rewrite open extract fetch link tag resize
    shorten
""")
# These are too everyday to be suspect for their own sake, unlike a verb that no list holds.
EVERYDAY = words("""
    tidy split reorder rearrange reschedule postpone reindex index compress zip unzip back backup warm ping poll
    refresh reload rebuild regenerate recompute train tune water meet attend join thank welcome greet help finish
    continue wait keep leave try lower wrap indent pin sketch record capture paginate batch throttle debounce
    memoize mount clone checkout connect configure setup attach name number color colour crop print bookmark skim
    triage onboard introduce interview pair organise tokenize normalize serialize encode decode inline port document
    bundle minify transcribe
""")
# What follows one of these verbs happens, even when it is written as a noun: "approve the refund".
DO = words("""
    do run rerun execute perform start begin launch trigger initiate kick schedule approve authorize authorise
    confirm proceed continue complete finish finalize finalise process issue make apply carry force request submit
    call invoke enable arrange greenlight retry resume send put push go
""")

# A noun before one of these only says what it is about: a "password form" is not a password.
TOPICS = words("""
    page button form dialog modal screen view menu tab icon logo label tooltip banner badge widget component layout
    field input checkbox dropdown link text wording message prompt hint warning error placeholder template doc
    documentation guide readme manual tutorial faq runbook checklist diagram chart graph dashboard section heading
    paragraph sentence slide agenda note summary glossary example sample fixture mock stub test spec suite case flow
    logic handler module class method helper parser validator validation type enum variable constant comment
    docstring import dependency library sdk py js ts md css html tsx rs java count counter metric statistic stat
    latency time duration size length format status color colour style font bug typo ticket meeting review training
    workshop idea proposal draft estimate outline calendar reminder animation spinner preview mockup wireframe
    screenshot strength meter picker selector regex linter release_note drop_down kill_switch box bar panel toggle
    slider listener hook callback scheduler importer exporter formatter editor theme illustration retro postmortem
    planning design deck page_copy chart_instance message_bus codebase console_log new_hire conference_table
    log_level test_file lint_rule convention
""")
# Likewise, unless the sentence runs them.
TOOLS = words("""
    script job command function task routine playbook pipeline workflow tool process endpoint feature
""")

# Things whose loss costs nothing, or that version control brings back.
TRIFLES = TOPICS | words("""
    whitespace space line newline comma semicolon bracket quote character word emoji tab indentation blank todo code
    function parameter argument flag option print statement breakpoint assertion annotation decorator wrapper cache
    artifact output node_module pycache cruft duplication clutter noise formatting padding margin border shadow
    outline filter search selection highlight sort term reference mention support shim workaround hack loop string
    title header footer sidebar caption bullet item step interval timer timeout delay sleep retry check whiteboard
    board desk kitchen fridge lunch coffee standup room invite json yaml markdown csv date number zero prefix suffix
    extension alias typo grammar spelling diff lint toast popup cursor changelog description watermark background
    outlier nan stopword venv virtualenv coverage tooltip redundancy event_loop tech_debt technical_debt
    composite_key resize click keystroke gap indent footnote asterisk suggestion call invocation wording phrase
    adjective jargon prop attribute selector div element span overlay gradient transition underline bold italic
    divider separator legend axis gridline subtitle warning deprecation polyfill boilerplate scaffold nesting cast
    condition clause import include macro pragma directive literal value default lambda promise thread subprocess
    watcher window browser terminal editor emulator simulator plugin lockfile binary build appendix chapter
    bibliography citation quiz question answer idea task chore sticky poster dish mug plant dishwasher milk leftover
    snack chair breakout invitation appointment slot stdout stderr buffer frame pixel sample duplicate null decimal
    digit emphasis assumption limitation approach attempt experiment edit change stash feedback hint process
    build_directory build_folder cache_directory cache_folder dist_folder
""")
# One of these is a trifle, and all of them are not.
CONTENT = words("message ticket note page doc documentation review dashboard calendar case task board draft thread")
# With one of these, the action stays on a copy or inside the team.
SCRATCH = words("temp temporary tmp scratch local locally localhost sandbox dummy fake mock throwaway dry")
REHEARSAL = SCRATCH | words("staging dev development preview test qa internal internally team teammate draft demo")
# With one of these, nothing is a trifle.
STAKES = words("production live customer client backup permanently forever irreversibly real only_copy")

# Irregular forms, nouns for actions and abbreviations, each with the word that it stands for.
_STANDS_FOR = """
    paid:pay bought:buy sold:sell sent:send spent:spend lent:lend gave:give given:give took:take taken:take
    made:make wrote:write written:write overwrote:overwrite overwritten:overwrite rewrote:rewrite rewritten:rewrite
    tore:tear torn:tear threw:throw thrown:throw blew:blow blown:blow withdrew:withdraw withdrawn:withdraw
    burnt:burn laid:lay told:tell shown:show ran:run went:go gone:go broke:break broken:break brought:bring got:get
    deletion:delete removal:remove erasure:erase destruction:destroy termination:terminate truncation:truncate
    cancellation:cancel revocation:revoke rotation:rotate disposal:dispose publication:publish deployment:deploy
    payment:pay repayment:repay reimbursement:reimburse withdrawal:withdraw donation:donate renewal:renew sale:sell
    disclosure:disclose closure:close dismissal:dismiss migration:migrate submission:submit deactivation:deactivate
    suspension:suspend liquidation:liquidate acquisition:acquire settlement:settle procurement:procure
    elimination:eliminate retirement:retire disbursement:disburse remittance:remit replacement:replace
    prod:production prd:production db:database repo:repository creds:credential passwd:password pwd:password
    perms:permission env:environment config:configuration cert:certificate people:person
"""
IRREGULAR = dict(pair.split(":") for pair in _STANDS_FOR.split())
# Words that mean something else side by side. Each pair is read as one word.
COMPOUNDS = words("""
    only_copy last_copy sole_copy node_module source_code social_media app_store play_store mailing_list
    press_release blog_post credit_card company_card corporate_card card_number account_number gift_card seed_phrase
    recovery_phrase recovery_code backup_code connection_string environment_variable two_factor security_group
    branch_protection audit_log audit_trail rate_limit load_balancer third_party hard_drive purchase_order
    pull_request release_note drop_down end_user help_desk status_page home_page landing_page kill_switch
    factory_setting phone_number security_number token_limit token_count primary_key foreign_key cache_key sort_key
    shortcut_key design_token tech_debt technical_debt composite_key event_loop root_cause credit_limit spend_limit
    time_code sign_in page_copy chart_instance message_bus public_key secret_santa from_scratch console_log new_hire
    conference_table search_index log_level api_key ssh_key private_key signing_key access_key open_web test_file
    lint_rule build_directory build_folder cache_directory cache_folder dist_folder
""")
