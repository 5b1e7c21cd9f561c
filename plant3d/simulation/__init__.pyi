from .corn.maize import grow_maize as grow_maize
from .grass import shoot_traits as shoot_traits
from .occlusion import occlude as occlude
from .scanner import Scanner as Scanner
from .surfaces import sample_surfaces as sample_surfaces
