"""An Answer as Markdown, for a bug report or a forum post. It is the command's own `--format markdown`."""

from gpucombo.output.blocks import as_markdown
from gpucombo.output.layout import lay_out
from gpucombo.result import Result
from gpucombo_server.engine.catalog import Catalog
from gpucombo_server.engine.readers.case import public_packages
from gpucombo_server.engine.schemas.answer import Answer


def answer_as_markdown(catalog: Catalog, answer: Answer, link: str | None) -> str:
    # The quoted lines are the paste's, and nothing has scrubbed them.
    stated = answer.model_dump(mode="json", exclude={"causes": {"__all__": {"line"}}})
    stated["fingerprint"]["packages"] = public_packages(catalog, answer.fingerprint.packages)
    text = as_markdown(lay_out(Result(stated), in_full=True))
    return f"{text}\n\n[The whole answer on gpucombo]({link})\n" if link else f"{text}\n"
