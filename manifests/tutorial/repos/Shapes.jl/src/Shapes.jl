module Shapes

export area, arc

area(radius) = π * radius^2

"The length of an arc. The angle is in degrees."
arc(radius, angle) = radius * deg2rad(angle)

end
