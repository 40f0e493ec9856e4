package e2e

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"example.com/weir/internal/testkit"

	"go.yaml.in/yaml/v3"

	"example.com/weir/internal/testkit/rig"
	"example.com/weir/workflow"
)

var (
	chart   = filepath.Join(rig.Root(), "deploy", "helm", "weir")
	secrets = map[string]string{
		"WEIR_GOSSIP_KEY":     base64.StdEncoding.EncodeToString(make([]byte, 32)),
		"WEIR_ADMIN_TOKEN":    "for-admins",
		"WEIR_OBSERVER_TOKEN": "for-observers",
	}
)

// object has the parts of Kubernetes' objects that say what runs, and what is asked of it.
type object struct {
	Kind     string
	Metadata struct{ Name string }
	Data     map[string]string
	Spec     struct {
		Template    podTemplate
		JobTemplate struct {
			Spec struct{ Template podTemplate }
		}
		MaxReplicaCount     int
		Triggers            []struct{ Metadata map[string]string }
		SecretTargetRef     []struct{ Key string }
		PodMetricsEndpoints []struct {
			Port, Path    string
			Authorization struct{ Credentials struct{ Key string } }
		}
	}
}

type podTemplate struct {
	Spec struct{ Containers []container }
}

type container struct {
	Args []string
	Env  []struct {
		Name, Value string
		ValueFrom   struct{ FieldRef struct{ FieldPath string } }
	}
	Ports []struct {
		Name          string
		ContainerPort int
	}
	LivenessProbe, ReadinessProbe struct{ HTTPGet struct{ Path, Port string } }
	VolumeMounts                  []struct{ Name, MountPath string }
}

func (c container) port(name string) int {
	for _, p := range c.Ports {
		if p.Name == name {
			return p.ContainerPort
		}
	}
	return 0
}

// render lints the chart, and returns its objects by kind.
func (h *harness) render(values ...string) map[string]object {
	helm := testkit.Tool(h, "helm")
	values = append(values, chart, "--kube-version=1.34.0", "--set=image=weir,sharedClaim=files,secretFiles=keys")
	h.Ends(h.StartAt(helm, append([]string{"lint", "--strict"}, values...)...), 0)
	objects := map[string]object{}
	for text := range strings.SplitSeq(h.Ends(h.StartAt(helm, append([]string{"template", "billing"}, values...)...), 0), "\n---\n") {
		var tree any
		h.Must(yaml.Unmarshal([]byte(text), &tree))
		asJSON, err := json.Marshal(tree)
		h.Must(err)
		o := testkit.Decode[object](h, string(asJSON))
		if _, isDashboard := o.Data["weir.json"]; isDashboard {
			o.Kind = "dashboard"
		}
		objects[o.Kind] = o
	}
	return objects
}

// schedule does a kubelet's work, up to the probes.
func (h *harness) schedule(t podTemplate) *pod {
	p := h.newPod()
	c := t.Spec.Containers[0]
	env := maps.Clone(secrets)
	for _, variable := range c.Env {
		env[variable.Name] = variable.Value
		if variable.ValueFrom.FieldRef.FieldPath == "status.podIP" {
			env[variable.Name] = p.ip
		}
	}
	var mounts []string
	for _, m := range c.VolumeMounts {
		if dir, used := map[string]string{"data": h.TempDir(), "files": h.Path("config")}[m.Name]; used {
			mounts = append(mounts, m.MountPath, dir)
		}
	}
	p.run(c.Args, env, mounts...)
	if c.Ports != nil {
		p.get(c.port(c.LivenessProbe.HTTPGet.Port), c.LivenessProbe.HTTPGet.Path, "")
		p.get(c.port(c.ReadinessProbe.HTTPGet.Port), c.ReadinessProbe.HTTPGet.Path, "")
	}
	return p
}

// untilAllAreHeard waits until a node knows of that many by gossip.
func (p *pod) untilAllAreHeard(nodes int) {
	p.harness.Until(func() error {
		all := testkit.Decode[workflow.Status](p.harness, p.get(9400, "/api/v1/workflows/usage", secrets["WEIR_ADMIN_TOKEN"])).Nodes
		someUnheard := slices.ContainsFunc(all, func(n workflow.NodeStatus) bool { return !n.Heard })
		return testkit.Expect(len(all) == nodes && !someUnheard, "the nodes are %+v", all)
	})
}

func TestTheChartRuns(t *testing.T) {
	u := newUsage(onKafka(t), 4)
	u.edit("from: in/", "from: /shared/in/")
	u.edit("to: out", "to: /shared/out")
	u.Write(queueFile, "queues: {standard: {partitions: 1}}")
	values := []string{
		"--set-file=workflows.usage=" + workflowFile, "--set-file=queues.jobs=" + queueFile,
		"--set=brokers={" + strings.Join(u.Cluster.Brokers, ",") + "},topicPrefix=" + u.Cluster.Prefix,
		"--set=autoscaling.enabled=true,autoscaling.maxScaleFactor=4,autoscaling.backlogPerWorker=1000,monitoring.enabled=true,env.WEIR_STANDBYS=1",
	}
	objects := u.render(values...)
	for name, text := range objects["ConfigMap"].Data {
		u.Write("config/"+name, strings.ReplaceAll(text, "/shared", u.Dir))
	}

	u.addFiles(2)
	job := u.render(append(values, "--set=collector.schedule=@hourly")...)["CronJob"].Spec.JobTemplate.Spec.Template
	u.Ends(u.schedule(job).Process, 0)
	collector := u.schedule(objects["Deployment"].Spec.Template)

	// What KEDA would ask. Any node answers, and with no worker yet the backlog stands still.
	scaled := objects["ScaledObject"].Spec
	testkit.Equal(u, "triggers, for the workflow and the queues", len(scaled.Triggers), 2)
	trigger := scaled.Triggers[0].Metadata
	token := secrets[objects["TriggerAuthentication"].Spec.SecretTargetRef[0].Key]
	address, err := url.Parse(trigger["url"])
	u.Must(err)
	testkit.Equal(u, "the address", address.Host, objects["Service"].Metadata.Name+".default.svc:9400")
	u.Until(func() error {
		asked := testkit.Decode[map[string]any](u, collector.get(9400, address.Path, token))[trigger["valueLocation"]]
		return testkit.Expect(asked == float64(scaled.MaxReplicaCount), "it asks for %v workers", asked)
	})

	worker := objects["StatefulSet"].Spec.Template
	first := u.schedule(worker)
	second := u.schedule(worker)
	u.untilExact()
	first.untilAllAreHeard(3)
	u.Must(second.Stop())
	u.addFiles(1)
	u.untilExact()

	scrape := objects["PodMonitor"].Spec.PodMetricsEndpoints[0]
	queries := u.Read(filepath.Join(chart, "files", "alerts.yaml")) + objects["dashboard"].Data["weir.json"]
	named := regexp.MustCompile(`weir_\w+`).FindAllString(queries, -1)
	u.Assert(len(named) > 20, "only %d metrics are named", len(named))
	u.Until(func() error {
		metrics := first.get(worker.Spec.Containers[0].port(scrape.Port), scrape.Path, secrets[scrape.Authorization.Credentials.Key])
		missing := slices.DeleteFunc(slices.Clone(named), func(name string) bool {
			return strings.Contains(metrics, "# TYPE "+name+" ")
		})
		return testkit.Expect(len(missing) == 0, "there is no %v", missing)
	})
	u.Must(collector.Stop())
	u.Must(first.Stop())
}

func TestTheChartRefusesMistakes(t *testing.T) {
	helm := testkit.Tool(t, "helm")
	h := embedded(t)
	h.Write(queueFile, "queues: {standard: {}}")
	h.Write("latin.csv", "M\xfcller,1\n")
	render := func(value string) *rig.Process {
		return h.StartAt(helm, "template", "billing", chart, "--kube-version=1.34.0",
			"--set=image=weir,brokers={kafka:9092}", "--set-file=queues.jobs="+queueFile, value)
	}
	testkit.MustContain(h, h.Ends(render("--set=monitoring.enabled=true"), 0), `absent(weir_max_scale_factor{job="default/billing"})`)
	h.Ends(render(`--set-file=files.rates\.csv=latin.csv`), 1, "rates.csv is not UTF-8")
	h.Ends(render("--set-file=files.rates.csv="+queueFile), 1, "/files/rates")
	h.Ends(render("--set=postgres=true"), 1, "in place of brokers")
	h.Ends(render("--set=worker.replica=5"), 1, "replica")
	h.Ends(render("--set=imagePullSecrets={registry}"), 1, "imagePullSecrets")
}

func TestAlertsFireAndTheDashboardParses(t *testing.T) {
	promtool := testkit.Tool(t, "promtool")
	h := embedded(t)
	h.Ends(h.StartAt(promtool, "test", "rules", filepath.Join(rig.Root(), "e2e", "testdata", "alerts_test.yaml")), 0)

	type panel struct{ Targets []struct{ Expr string } }
	rules := "groups:\n- name: dashboard\n  rules:\n"
	for _, p := range testkit.Decode[struct{ Panels []panel }](h, h.Read(filepath.Join(chart, "files", "dashboard.json"))).Panels {
		for i, target := range p.Targets {
			rules += fmt.Sprintf("  - {record: r%d_%d, expr: %q}\n",
				len(rules), i, strings.ReplaceAll(target.Expr, "$__rate_interval", "1m"))
		}
	}
	h.Write("rules.yaml", rules)
	queries := strings.Count(rules, "record:")
	h.Assert(queries > 0, "the dashboard has no query")
	checked := h.Ends(h.StartAt(promtool, "check", "rules", "rules.yaml"), 0)
	testkit.MustContain(h, checked, fmt.Sprint(queries, " rules found"))
}

func TestComposeRuns(t *testing.T) {
	u := newUsage(onKafka(t), 4)
	var compose struct {
		Services map[string]struct {
			Command     []string
			Environment map[string]string
		}
	}
	u.Must(yaml.Unmarshal([]byte(u.Read(filepath.Join(rig.Root(), "deploy", "compose.yaml"))), &compose))
	var pods []*pod
	for _, name := range []string{"collector", "worker", "worker"} {
		service := compose.Services[name]
		// the image sets the first
		env := map[string]string{"WEIR_DATA": t.TempDir(), "WEIR_TOPIC_PREFIX": u.Cluster.Prefix}
		for variable, value := range service.Environment {
			env[variable] = value
			if strings.HasPrefix(value, "${"+variable+":") {
				env[variable] = secrets[variable]
			}
		}
		broker := strings.TrimPrefix(compose.Services["kafka"].Environment["KAFKA_ADVERTISED_LISTENERS"], "PLAINTEXT://")
		pods = append(pods, u.newPod().run(service.Command, env, "/work/", u.Dir+"/", broker, strings.Join(u.Cluster.Brokers, ",")))
	}
	u.addFiles(2)
	u.untilExact()
	pods[0].untilAllAreHeard(len(pods))
	for _, p := range pods {
		u.Must(p.Stop())
	}
}
