"""Models as frozen values. They check themselves once, and own no algorithm, evidence or file format."""
