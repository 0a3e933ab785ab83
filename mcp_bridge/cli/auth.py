"""Sign in at this console. The server itself never prompts."""

from argparse import ArgumentParser, Namespace

from mcp_bridge.models import Auth
from mcp_bridge.remote import entra
from mcp_bridge.service import Service


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--profile", help="a stored profile")


def run(service: Service, options: Namespace) -> None:
    client = service.connect({"profile": options.profile})
    if client.profile.auth in (Auth.PAT, Auth.TOKEN):
        print(f"This profile uses the token in {client.profile.secret_variable}, so there is no sign-in to do.")
    else:
        entra.sign_in(client, lambda line: print(line, flush=True))
    identity = client.identity()
    print(f"Signed in to {client.roots[0]} as {identity.name} ({identity.account}).")
    for line in client.describe_sign_in():
        print(line)
