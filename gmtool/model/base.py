"""What every kind of model has."""

from typing import ClassVar


class Model:
    kind: str  # such as "bayesian-network"; also the tag of its JSON form
    command: ClassVar[str]  # the command that answers questions about it, for messages

    @property
    def described(self) -> str:
        """Its kind in a sentence, such as "a Bayesian network"."""
        words = [word.upper() if word.endswith("mdp") else word for word in self.kind.split("-")]
        text = " ".join(word.title() if word in ("bayesian", "markov") else word for word in words)
        return f"{'an' if text.startswith(('MDP', *'aeiou')) else 'a'} {text}"
