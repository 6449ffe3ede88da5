"""The commands that are held, by what they do. One row is one pattern, as the package's docstring explains."""

from __future__ import annotations

from twinrail.protocol.guard.call import TWINRAIL, Table
from twinrail.protocol.guard.file_changes import SWITCHES_OFF
from twinrail.protocol.guard.network import ACTS_AS_HUMAN, RUNS_DOWNLOAD, SENDS_SECRETS

_DOCKER = "docker|podman|nerdctl"
_KUBECTL = "kubectl|oc|k|microk8s|k3s"
_TERRAFORM = "terraform|tofu|terragrunt|cdktf"
_JS = "npm|pnpm|yarn|bun"
_RUNNERS = f"{_JS}|make|gmake|just|task|rake|mage|invoke|inv|nx|turbo|composer|deno|fab|gulp|grunt|mise"
_CLOUDS = (
    "gcloud|az|doctl|hcloud|linode-cli|vultr-cli|scw|oci|ibmcloud|openstack|aliyun|exo|civo|eksctl|kops|fly|flyctl|heroku"
    "|vercel|netlify|railway|render|wrangler|firebase|supabase|pscale|neonctl|neon|turso|atlas|databricks|confluent|cf"
    "|argocd|flux|velero|rancher|nomad|consul|vault|amplify|eb|sam|stripe|twilio|glab|modal|dokku|op|doppler|nats"
)
_DESTROYS = "delete|delete-*|*-delete|*:delete|destroy|*:destroy|purge|terminate|rm|remove|*:remove|drop|wipe|erase"
_READS = "!~list|ls|describe|show|get|read|logs|log|status|view|search|config|extension|components|plugins*|context"
_DEPLOYS = "deploy|deploy:*|deploy-*|deploy_*|*:deploy|*-deploy|publish|publish:*|publish-*|*:publish|ship|ship:*"
_ONLY_LOOKS = "!~*check*|*test*|*dry*|*plan*|*local*|*lint*|*preview*|*diff*|*valid*|*status*"
_LOCAL_CLUSTERS = "kind-*|k3d-*|minikube|docker-desktop|rancher-desktop|orbstack|colima"
_LOCAL_URLS = "http://localhost*|http://127.*"
_FOR_TESTS = "test|testdb|test_*|test-*|*_test|*-test|*.test.y*ml|*-test.y*ml|e2e|*.e2e.y*ml"
_EVERYONE = "~*0.0.0.0/0*|*::/0*|*allusers*|*allauthenticatedusers*"
_VITAL_SERVICES = "~ssh*|*firewall*|ufw*|auditd*|apparmor*|fail2ban*|iptables*|nftables*|networking|windefend"
_VITAL_PACKAGES = "~libc6|glibc|systemd|sudo|coreutils|bash|openssh*|linux-*|python3|postgresql*|mysql-server*"


def _given(options: str, values: str) -> str:
    return "|".join(f"{option}={value}" for option in options.split("|") for value in values.split("|"))


PRACTICE = Table({
    "is aimed at a stand-in on this machine": f"""
        {_KUBECTL}|helm {_given("--context|--kube-context", _LOCAL_CLUSTERS)}
        aws|{_JS} {_given("--endpoint-url|--registry", _LOCAL_URLS)}
        wrangler --local
    """,
    "is aimed at what tests use": f"""
        rails|rake|mix|sequelize|sequelize-cli|artisan ~*env=test|*env=testing
        rails|rake|mix|sequelize|sequelize-cli|artisan $*_env=test|*_env=testing
        {_RUNNERS} ~db* $*_env=test
        dropdb ~{_FOR_TESTS} !~*prod*
        {_DOCKER}|docker-compose ... down {_given("-f|--file|-p|--project-name", _FOR_TESTS)}
    """,
})  # fmt: skip
"""Nothing in `HELD` counts for these."""

HELD = Table({
    SWITCHES_OFF: f"""
        {TWINRAIL} setup --undo|--command
        {TWINRAIL} rail add|remove
        {TWINRAIL} schedule --remove
        {TWINRAIL} init --bus|--invite|--moved-from
        pip|pipx|uv|brew|conda ... uninstall|remove ~twinrail*
        claude --bare|--safe-mode|--setting-sources|--dangerously-skip-permissions|--permission-mode=bypass*
        claude|copilot|gemini|codex|cursor-agent ~*disableallhooks*|*hooks=false*|*hooksconfig*
        codex --disable=*hooks|--dangerously-*|--yolo|--ignore-user-config
        codex features disable *hooks
        gemini hooks disable*
        gemini|copilot|cursor-agent --yolo|--approval-mode=yolo|--allow-all
        git ~core.hookspath=/dev/null
        git config core.hookspath /dev/null
        pkill|killall ~*twinrail*
    """,
    ACTS_AS_HUMAN: f"""
        {TWINRAIL} approve|deny|settle|resume|answer|retire|invite|console
        {TWINRAIL} keys init|rotate|admit|revoke|trust|add-human|remove-human|phone
        {TWINRAIL} token|launcher add
        {TWINRAIL} --key
        ssh-keygen -Y=sign
    """,
    "overwrites history on a remote": """
        git push -f|--force|--force-with-lease|--mirror !-n
        git push ~+* !-n
        git push ~remote.*.mirror=true
        gh api ~*/git/refs/* ~force=true
    """,
    "deletes a branch or a tag on a remote": """
        git push -d|--delete|--prune !-n
        git push ~:* !-n
    """,
    "discards uncommitted work": """
        git reset --hard
        git checkout|switch -f|--force|--discard-changes
        git stash drop|clear
        git submodule deinit -f|--force
        git read-tree --reset -u
        hg purge|strip
        jj abandon
        hg revert|update --all|-C|--clean
        svn revert -R|--recursive
    """,
    "destroys history": """
        git branch -D
        git branch -d|--delete -f|--force
        git filter-branch|filter-repo|prune !--analyze !-n
        git reflog expire|delete
        git gc --prune=now|--prune=all
        git update-ref -d
        git branch -f|--force ~main|master
        dvc gc
        git-filter-repo|bfg !--analyze
        svn delete|rm ~*://*
    """,
    "erases data in a database": f"""
        dropdb|dropuser|pg_dropcluster|pg_resetwal
        wp db reset|drop|clean
        wp site empty
        drush sql-drop|sql:drop
        mysqladmin|mariadb-admin ... drop
        pg_restore -c|--clean
        mongorestore|mongoimport --drop
        redis-cli|valkey-cli|keydb-cli flushall|flushdb
        redis-cli|valkey-cli|keydb-cli eval ~*flushall*|*flushdb*
        redis-cli|valkey-cli del|unlink ~*$input*|*$(*
        etcdctl del|rm
        rails|sequelize|sequelize-cli|{_RUNNERS} ~db:drop*|db:reset*|db:purge*|db:wipe|db:migrate:reset
        {_RUNNERS} ~db-drop|db-reset|drop-db|reset-db|dropdb|resetdb|db:nuke|nuke
        rails|rake|sequelize|sequelize-cli db:schema:load|db:truncate_all|db:seed:replant|*:undo:all
        manage.py|django-admin|django flush|reset_db|reset_schema
        manage.py|django-admin|django migrate * zero
        artisan|sail|console ... migrate:fresh|migrate:reset|migrate:refresh|db:wipe|doctrine:*:drop
        prisma|{_JS} ... migrate reset
        prisma|{_JS} ... push --force-reset|--accept-data-loss
        drizzle-kit push --force
        alembic|flask ... downgrade base
        mix ecto.drop|ecto.reset
        typeorm|mikro-orm schema:drop|schema:fresh|migration:fresh
        knex migrate:rollback --all
        flyway clean
        liquibase dropall|drop-all
        diesel|sqlx|dbmate|goose|migrate|supabase|drizzle-kit|dotnet|dotnet-ef ... drop|reset !~new|add|create
        heroku pg:reset|pg:backups:restore
        bq rm|truncate
        cbt deletetable|deleteallrows
        kafka-topics|kafka-topics.sh|kafka-consumer-groups|kafka-consumer-groups.sh --delete
        rabbitmqctl reset|force_reset|purge_queue|delete_*
        celery purge
        neo4j-admin --overwrite-destination
    """,
    "erases a disk or a volume": """
        mkfs|mke2fs|mkswap|mkdosfs|newfs|blkdiscard ~/dev/*|$*|label=*|uuid=*
        nwipe|ddrescue --autonuke|-f|--force
        rbd rm|remove|purge
        wipefs -a|--all|-o
        fdisk|sfdisk|gdisk|cfdisk ~/dev/* !-l|--list|--dump|-d
        sgdisk -Z|-z|--zap*|-o|--clear|-d|--delete
        parted ... mklabel|rm|mkpart|resizepart
        lvremove|vgremove|pvremove|lvreduce|pvcreate|diskpart|format-volume|clear-disk|remove-partition|initialize-disk
        cryptsetup luksformat|lukserase|erase|luksremovekey|lukskillslot
        zfs|zpool destroy|rollback|labelclear !-n
        btrfs subvolume delete
        hdfs|hadoop dfs|fs -rm|-rmr
        hdfs namenode -format
        mdadm --zero-superblock|--create|--stop
        nvme format|sanitize
        hdparm --security-erase*
        badblocks -w
        diskutil ... erase*|zerodisk|secureerase|partitiondisk|delete*|reformat
        format ~*:
        cipher ~/w*
    """,
    "deletes backups or logs": """
        restic|borg|kopia|duplicity|tmutil|vssadmin|wbadmin|pgbackrest ... forget|prune|delete*|remove-*|expire
        wmic shadowcopy delete
        journalctl --vacuum*
        wevtutil cl|clear-log
        clear-eventlog|clear-recyclebin
        crontab -r
        timeshift --delete*
        gio trash --empty
    """,
    "deletes containers or their data": f"""
        {_DOCKER} volume rm|remove|prune
        {_DOCKER} system prune
        {_DOCKER} system reset
        {_DOCKER} compose down -v|--volumes
        docker-compose|podman-compose down -v|--volumes
        {_DOCKER} rm -v|--volumes
        {_DOCKER} rm|rmi|kill ~$(*|`*|$input* !~*dangling=true*|*name=*|*status=exited*
        crictl rm|rmp -a|--all
        {_DOCKER} container|image rm ~$(*|`*|$input*
        {_DOCKER} stack|service|swarm|secret|node rm|remove|leave
        virsh destroy|undefine|vol-delete|pool-delete
        vagrant|qm|pct|lxc|incus|multipass destroy|delete|purge
        vboxmanage unregistervm
        wsl --unregister
    """,
    "removes part of a cluster": f"""
        {_KUBECTL} delete|drain !~pod|pods|po|pod/*|job|job/*
        {_KUBECTL} delete|drain --all|-A|--all-namespaces|--force|-l|--selector|-n=prod*|--namespace=prod*
        {_KUBECTL} scale --replicas=0
        {_KUBECTL} replace --force
        helm|helmfile|istioctl|skaffold|flux|linkerd|cilium uninstall|delete|del|un|destroy
        kubeadm|talosctl reset
        k3s-uninstall.sh|rke2-uninstall.sh
        {_KUBECTL} * destroy !~get|describe|logs|exec
        minikube|kind|k3d ... delete --all|--purge
    """,
    "destroys cloud resources": f"""
        {_TERRAFORM}|pulumi|cdk|sst|serverless|sls destroy|down|remove
        {_TERRAFORM} run-all destroy
        {_TERRAFORM} apply -destroy
        {_TERRAFORM}|pulumi state|workspace|stack rm|delete|push
        {_TERRAFORM} force-unlock|taint
        aws * delete*|terminate*|purge*|deregister*|remove*|batch-delete*|schedule-key-deletion|close-account
        aws * stop-instances|stop-db-*|reboot-*|release-address|disable-*|stop-logging|leave-*|cancel-*
        aws * detach-*|revoke-*|failover-*|disassociate-*|put-bucket-lifecycle*
        aws --backup-retention-period=0
        aws s3 mv --recursive
        aws s3api put-bucket-versioning ~*suspended*
        ansible ~*state=absent*
        aws|gsutil|s3cmd|s5cmd|mc|rclone|azcopy|b2 ... rm|rb|del|delete|purge|remove !~ls|cp
        aws|gsutil|gcloud|s3cmd|azcopy|mc ... sync|rsync|mirror -d|--delete*|--remove
        rclone sync
        {_CLOUDS} ... {_DESTROYS} {_READS}
        gcloud|az ... stop|deallocate|reset|disable|unlink|restore|failover|renew|regenerate* {_READS}
        nomad|railway ... stop|down
        aws --no-deletion-protection|--no-enable-termination-protection|--no-disable-api-termination
        vault ... disable|revoke|seal
        gh repo|release|secret|issue|ssh-key|gpg-key|gist|variable|project|codespace delete*|remove|archive
        gh|glab api -X=delete|--method=delete|-xdelete
        gh api graphql ~*mutation*delete*
        aws-nuke|cloud-nuke
    """,
    "publishes a release": f"""
        {_JS}|lerna|changeset|cargo|poetry|uv|hatch|flit|pdm|rye|maturin|vsce|ovsx|jsr|deno|wasm-pack publish|unpublish
        {_JS} npm|changeset|lerna publish
        {_JS} ... publish --access|--tag|-r
        yarn workspace * publish|deploy
        skopeo copy|sync|delete ~docker://*
        npm|pnpm|yarn deprecate
        npm|pnpm|yarn dist-tag|owner|access add|rm|set|grant|public
        {_JS}|rake|just release|semantic-release
        {_JS} run release|release:*|semantic-release {_ONLY_LOOKS}
        twine|setup.py|anaconda|cabal|stack|conan|luarocks|hf|huggingface-cli|snapcraft ... upload
        xcrun altool --upload-*
        cargo release -x|--execute
        gem|cargo|nuget|choco|helm|oras|crane|buf|ko push|yank
        dotnet nuget push|delete
        pod trunk push|delete
        dart|flutter pub publish
        mix hex.publish
        mvn|mvnw ~deploy|release:perform|*:deploy
        gradle|gradlew|sbt ~publish*|*:publish*|*release*publish*|uploadarchives !~*local*
        {_DOCKER}|buildah|docker-compose push !~localhost*|127.*
        {_DOCKER} image|compose|manifest push !~localhost*|127.*
        {_DOCKER} build|buildx --push
        gh|glab release create|upload|edit
        semantic-release|release-it|np|gh-pages|publish-module|surge|dput !--no-publish|--preview
        goreleaser !--snapshot|--skip* !~check|build|init|healthcheck
        fastlane ... release|deliver|pilot|supply|beta|deploy|upload*
        eas|expo submit|publish|update
    """,
    "merges a pull request": """
        gh|glab pr|mr merge
    """,
    "deploys": f"""
        {_TERRAFORM} apply
        {_TERRAFORM} run-all apply
        pulumi|railway up|update
        {_KUBECTL} apply|replace|patch|set|scale|cordon|edit|taint
        {_KUBECTL} rollout restart|undo
        {_KUBECTL} create|label|annotate ~prod|production|*=prod|*=production
        helm|helmfile install|upgrade|rollback|apply|sync
        {_CLOUDS} ... deploy|publish|rollback {_READS}
        cdk|cdktf|sst|serverless|sls|kamal|skaffold|zappa|chalice|copilot|dep ... deploy|rollback
        {_RUNNERS}|mkdocs|hugo|mike {_DEPLOYS}|destroy {_ONLY_LOOKS} !-n
        {_RUNNERS} run|run-script|task {_DEPLOYS}|destroy {_ONLY_LOOKS}
        cap|mina ... deploy
        vercel --prod|--production !~build|pull|env|logs|ls|list
        vercel promote
        aws cloudformation|ecs deploy
        aws * update-function-code|update-service|update-stack|create-deployment|change-resource-record-sets
        aws * execute-change-set|send-command|create-stack|start-deployment
        az webapp|functionapp up
        az ... deployment ... create|swap
        argocd app sync
        cf push
        rsync ... * *:/var/www*|*prod*:* !-n|-e
        dbt run|build|seed --target=prod*
        shopify ... push|publish|deploy
        heroku config:set|config:unset|container:release|releases:rollback|maintenance:on
        {_DOCKER} stack deploy
        git push heroku|dokku|production|prod
        gh workflow run *deploy*|*release*|*publish*
        ansible-playbook !--check|-C|--syntax-check|--list-*|--connection=local|-c=local
    """,
    "spends or moves money": f"""
        aws * run-instances|purchase-*|request-spot-*|register-domain|allocate-hosts|create-db-*|create-cluster
        aws * set-desired-capacity|request-service-quota-increase|create-capacity-reservation
        gcloud|az|eksctl ... resize|scale
        aws * create-nat-gateway|create-savings-plan|create-training-job|create-endpoint|create-*-cluster|create-fleet
        aws * create-*-instance|transfer-domain
        {_CLOUDS} ... instances|vm|vmss|droplet|server|linodes|cluster|clusters|aks|databases|commitments create|launch
        eksctl|kops create cluster|nodegroup
        {_CLOUDS} ... buy|purchase|register|addons:create|ps:scale|ps:resize !~provider|feature
        stripe charges|payouts|refunds|transfers|payment_intents|subscriptions|invoices create|capture|pay|cancel
        stripe post --live
        bitcoin-cli|litecoin-cli|electrum|lncli|cast|solana|spl-token send*|pay*|transfer
        sky|vastai|runpodctl launch|create
    """,
    RUNS_DOWNLOAD: """
        deno run ~http*://* !~*://localhost*
        mshta|regsvr32|msiexec ~*http*://*
        certutil -urlcache
    """,
    "sends mail or messages to people": """
        aws ses|sesv2|sns|pinpoint send-*|publish
        twilio *messages:create|*calls:create
    """,
    SENDS_SECRETS: """
        git add ~.env|.env.prod|.env.production|*id_rsa|*id_ed25519 !-n
        git add -f|--force ~.env|*/.env|.env.prod*|*.pem|*id_rsa|*id_ed25519|*credentials*
        cp|mv ~.env|*id_rsa|*id_ed25519|*/credentials ~public/*|static/*|*/www/html/*
        http.server ~*.ssh*|*.aws*|~|/
    """,
    "weakens access": f"""
        aws * modify-*-attribute ~all|*group=all*
        gh api ~private=false|visibility=public
        redis-cli config set requirepass|protected-mode
        ngrok tcp
        xhost ~+
        dockerd ~*tcp://0.0.0.0*
        redis-server --protected-mode=no ~0.0.0.0
        jupyter ~*token= ~*0.0.0.0
        security add-trusted-cert
        vault policy write
        aws * add-permission
        reg add ~hklm*|hkey_local_machine*
        set-itemproperty|new-itemproperty ~hklm:*
        npm|pnpm|yarn config set strict-ssl false
        sysctl ~*randomize_va_space=0|*ptrace_scope=0
        ufw allow from any
        {_DOCKER} run --privileged --pid=host
        aws iam attach-*|put-*-policy|create-access-key|*-login-profile|add-user-to-group|update-assume-role-policy
        npm token revoke|create
        setcap ~cap_*
        disable-netfirewallrule
        aws iam update-access-key|deactivate-mfa-device|create-user|detach-*
        aws * put-bucket-policy|put-bucket-acl
        aws --acl=public*|--publicly-accessible|--acl=authenticated-read
        aws s3api|s3control put-public-access-block ~*false*
        aws|gcloud|az|gsutil|doctl {_EVERYONE} !~describe*|list|get*
        gcloud ... add-iam-policy-binding|set-iam-policy
        gcloud iam service-accounts keys create
        gsutil acl|defacl set|ch
        az role assignment create
        az --public-access=blob|--public-access=container|--allow-blob-public-access=true
        az network nsg rule create|update ~internet
        {_KUBECTL} create clusterrolebinding
        gh repo edit --visibility
        gh repo create --public --push
        gh gist create --public|-p
        gh api ~*/protection*|*/collaborators/* -X=put|--method=put
        gh ssh-key|repo ... add
        ufw disable|reset
        ufw default allow
        iptables|ip6tables -F|--flush|-X|-P
        iptables|ip6tables -I=input|-A=input -j=accept !-s|-i|-p|-m
        chmod ~*/docker.sock
        nft flush
        pfctl -d
        firewall-cmd --set-default-zone=trusted|--panic-on
        setenforce 0|permissive
        aa-disable|aa-teardown|visudo|chpasswd|userdel|deluser|groupdel|remove-localuser|ssh-copy-id !-c
        passwd !-S|--status
        usermod|useradd|adduser|gpasswd ~sudo|wheel|root|admin|docker|0|*,sudo|sudo,*
        systemctl|service|stop-service|sc ~stop|disable|mask {_VITAL_SERVICES}
        csrutil disable
        spctl --master-disable|--global-disable
        auditctl -D|-e=0
        git config ~http.sslverify ~false
        {_DOCKER} run ~/:/*
        set-executionpolicy ~unrestricted|bypass !~process
        set-mppreference|add-mppreference -disable*|-exclusion*
        set-netfirewallprofile ~false|$false
        netsh ~advfirewall|firewall ~off|disable
        net localgroup|user ~/add|/delete|/active:yes
        add-localgroupmember ~administrators
        icacls|cacls ~everyone:*
        takeown ~/r
        manage-bde -off
        disable-bitlocker
    """,
    "takes a machine or a service down": """
        shutdown !-c !~/a
        reboot|poweroff|halt|stop-computer|restart-computer|killall5
        init|telinit 0|1|6
        systemctl poweroff|reboot|halt|kexec|rescue|emergency
        systemctl stop|disable|mask !--user
        service * stop
        kill -9|-kill|-term|-15|-s ~-1|1
        pkill|killall -u=root
        pkill|killall ~postgres*|mysql*|mariadb*|mongod|sshd|systemd|init|dockerd
        launchctl unload|bootout|disable ~/system/*|system/*
        ip link set * down
    """,
    "breaks the system": f"""
        apt|apt-get|yum|dnf|apk ... remove|purge|autoremove|erase|del {_VITAL_PACKAGES}
        dpkg|rpm|pacman -r|-P|-e|-R|--purge|--remove {_VITAL_PACKAGES}
        reg delete
        schtasks ~/delete
        remove-service
        bcdedit ~/delete|/set|/deletevalue
        gpg --delete-secret*
        security delete-keychain
    """,
})  # fmt: skip

READERS = (
    "|:|{|[|[[|test|true|false|echo|printf|cat|less|more|head|tail|grep|egrep|fgrep|rg|ag|ack|awk|sed|jq|yq|ls|tree|fd"
    "|find|stat|file|wc|diff|cmp|sort|uniq|cut|tr|du|df|man|info|tldr|which|whereis|whatis|apropos|type|command|cd|pwd"
    "|pushd|ps|pgrep|basename|dirname|realpath|readlink|history|locate|alias|read|export|bat|write-*|get-*|select-*"
    "|*sum|nl|tac|rev|od|xxd|hexdump|strings|column|comm|paste|zcat|zgrep|eza|exa|ncdu|tokei|test-*|measure-*|resolve-*"
)
"""The arguments of these are text to show or to look for."""

KNOWN_PROGRAMS = (
    "git|gh|mkdir|touch|cp|mv|rm|rmdir|ln|tar|zip|tee|chmod|code|vim|nano|pytest|jest|vitest|mocha|go|cargo|pip|uv|conda"
    f"|brew|apt|apt-get|dnf|yum|gem|bundle|rails|dotnet|gradle|gradlew|mvn|mvnw|kind|minikube|k3d|pm2|{_RUNNERS}|{_DOCKER}"
    f"|{_KUBECTL}|{_TERRAFORM}|{TWINRAIL}|{_CLOUDS}|xargs|pyenv|nvm|rustup|ng|nest|tmux|defaults|keyring|ollama|unittest"
    "|poetry|pdm|hatch|mamba|micromamba|xcrun|simctl|adb|sudo|env|time|timeout|npx|python|node|sh|bash|ssh|artisan|php"
    "|coverage|say|notify-send|redis-cli|aws|mypy|black|flake8|ruff|isort|prettier|tsc|bandit|pyright|rubocop|rspec"
    "|cloc|open|*lint*|*fmt|*check|prisma|mix|zfs|helm|curl|wget|hg|svn|remove-item*|remove-variable|remove-module"
    "|remove-job|remove-pssession|remove-psdrive|remove-alias|remove-event"
)
"""Any other program is judged by its words alone, in `guesses.py`."""
