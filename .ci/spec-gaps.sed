# Where the service differs from Microsoft's specs and the sandbox follows the service. Each rule rewrites a recorded
# exchange into the spec's form, so the checker still judges the value.

# A release's operationStatus starts with a capital on the wire ("PhaseFailed", "Approved"), and not in the spec.
# Evidence: MicrosoftDocs/vsts-rest-api-specs, specification/release/7.1/httpExamples/deployments/GET__ListDeployments.json
s/("operationStatus": ")([A-Z])/\1\l\2/g
