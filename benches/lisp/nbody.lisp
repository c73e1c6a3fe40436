;;;; Unboxed floats in structures.

(defstruct body
  (x 0d0 :type double-float) (y 0d0 :type double-float) (z 0d0 :type double-float)
  (vx 0d0 :type double-float) (vy 0d0 :type double-float) (vz 0d0 :type double-float)
  (mass 0d0 :type double-float))

(defun advance (bodies dt)
  (declare (double-float dt))
  (loop for (a . others) on bodies
        do (dolist (b others)
             (let* ((dx (- (body-x a) (body-x b)))
                    (dy (- (body-y a) (body-y b)))
                    (dz (- (body-z a) (body-z b)))
                    (square (+ (* dx dx) (* dy dy) (* dz dz) 0.01d0))
                    (pull (/ dt (* square (sqrt (the (double-float 0d0) square))))))
               (decf (body-vx a) (* dx (body-mass b) pull))
               (decf (body-vy a) (* dy (body-mass b) pull))
               (decf (body-vz a) (* dz (body-mass b) pull))
               (incf (body-vx b) (* dx (body-mass a) pull))
               (incf (body-vy b) (* dy (body-mass a) pull))
               (incf (body-vz b) (* dz (body-mass a) pull)))))
  (dolist (body bodies)
    (incf (body-x body) (* dt (body-vx body)))
    (incf (body-y body) (* dt (body-vy body)))
    (incf (body-z body) (* dt (body-vz body)))))

(let ((bodies (loop for i from 1 to 8
                    collect (make-body :x (* i (cos (* 1d0 i))) :y (* i (sin (* 1d0 i))) :z (/ i 10d0)
                                       :mass (/ 1d0 i)))))
  (loop repeat 4000000 do (advance bodies 1d-4))
  (format t "~,6F~%" (body-x (first bodies))))
